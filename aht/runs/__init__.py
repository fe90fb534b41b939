"""The host side of a run: set-up, the loop, files and logs."""
