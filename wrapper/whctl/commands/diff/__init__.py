"""`whctl diff`: why the figures moved between two publishes."""
