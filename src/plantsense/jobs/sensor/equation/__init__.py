"""The sensor that a calculation block of a control system can hold.

`formula` is the model and `bias` its update from the lab. `engine` runs both, step for step as the
exported block does. `fitting` makes them: a `search` among the `candidates`, by `regression`.
"""
