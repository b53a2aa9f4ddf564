"""Questions to a fitted sensor.

`gains` is the table of what each tag does, with the `uncertainty` of each gain from a regression
on `signals`. `what_if` moves tags at an operating point. `contributions` splits a change of the
estimate between the tags.
"""
