"""`whctl plan`: what the next refresh would publish, worked out on private copies."""
