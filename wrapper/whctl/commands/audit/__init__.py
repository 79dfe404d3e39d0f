"""`whctl audit`: ties the warehouse back to the landing, and the landing to the sources."""
