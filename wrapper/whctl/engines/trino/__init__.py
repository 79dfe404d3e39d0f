"""The same project on Trino and Iceberg. Only a command with that target imports any of this."""
