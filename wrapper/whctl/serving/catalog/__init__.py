"""PostgreSQL's system catalogs, which clients read to browse the tables. They are in a database that has no other data."""
