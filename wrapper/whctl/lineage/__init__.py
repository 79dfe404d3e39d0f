"""Where each column of each model comes from, for `whctl docs`, `forget` and `serve`."""
