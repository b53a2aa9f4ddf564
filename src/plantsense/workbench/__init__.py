"""From export to model with the mouse: a thin layer over the calls that the commands make.

`choices` keeps what the user chose, and `runs` what came of it. `routes` answers the page in
`static`. Whatever takes long is one of the `tasks`, which the `worker` does in another process.
"""
