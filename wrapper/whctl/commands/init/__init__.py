"""`whctl init` and `whctl profile`: profile a source, propose a model of it, and write the project."""
