"""Settings for the plant's own PID, from a bump test.

`tuner` is the public class. `design` finds `settings` that keep their `margins`, and `forms` and
`characteriser` put them as a control system takes them. `result` holds the figures, which
`verdict`, `summary` and `report` put in words.
"""
