"""The controller: internal model control, learned from a step test.

`model` is the public class and `dosing` the batch doser. `fitting` calls `identification/` for a
`process` model, `control/` for a tuned law and `simulation/` for a trial beside a PID. `engine`
runs the law. `evaluation` holds the figures, which `verdict`, `summary` and `report` put in words.
`pid/` tunes the plant's own PID from the same identification.
"""
