"""Many models from one description.

`fleet_file` says what each model is made from. `running` sends a `task` for each to a pool of
workers (`local_pool` or `dask_pool`), and puts the results in the `output_folder`. No worker
writes a file.
"""
