"""Version 3.0 of PostgreSQL's frontend/backend protocol."""
