"""Folders of files as sources, on this machine or on a server. `whctl.sources.files` reads what is in each file."""
