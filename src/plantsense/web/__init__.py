"""What the status page and the workbench share: the guards, the server and the look."""
