"""Many models from one description.

`plan` reads the fleet file and `running` carries it out: it sends each `task` to a pool of workers
(`cores` or `cluster`) and puts what comes back in the `store`. Only `running` writes files.
"""
