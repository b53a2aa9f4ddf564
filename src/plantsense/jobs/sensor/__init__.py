"""The soft sensor. `model` is the class that users call, and `options` are its arguments.

Running: `engine` passes rows through `features` to a learner (`gp`, `blend` or `bias_update`), and
keeps lab results in a `lab_buffer` by the `lab_rules`; `analyser` follows very frequent ones.
Fitting: `preparation`, `lab_samples`, `sample_tables`, `constraints`, `screening`, `holdout`,
`fitting` with its `*_fitting` parts. The test: `evaluation` has its figures and `baselines` its
rule, which `validation` goes on applying; `verdict`, `summary` and `report` have its words.
`explanation` answers questions about a fitted sensor. `equation` is the method for a control
system, with an engine of its own, and `export` writes it.
"""
