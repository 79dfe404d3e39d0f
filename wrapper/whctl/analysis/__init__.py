"""Reads users' SQL, to tell what its result depends on and how it uses change logs."""
