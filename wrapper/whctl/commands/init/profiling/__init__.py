"""Takes the inventory of a database or folder of which nothing has been declared."""
