"""`whctl trace`: from a row of the warehouse to the changes that made it."""
