"""`whctl import-snapshot`: starts a table's change log with the versions that a stock dbt snapshot has gathered."""
