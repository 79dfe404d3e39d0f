"""`whctl forget` and `whctl purge`, which erase from copies of both files and then put those in place."""
