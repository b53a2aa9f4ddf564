"""Exports in, one clean table out.

`reading` is the way in, and `reader` holds its steps. `table` says what comes out. `selection`
chooses what a model learns from, `inspection` describes it, and `writing` saves it.
"""
