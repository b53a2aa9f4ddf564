"""The status page, with `/health` and `/metrics`."""
