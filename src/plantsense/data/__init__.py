"""The clean table, and the choice and screening of its rows and tags. `io` reads the files."""
