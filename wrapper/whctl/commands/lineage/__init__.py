"""Where each column of each model comes from, for `whctl docs` and `whctl forget`."""
