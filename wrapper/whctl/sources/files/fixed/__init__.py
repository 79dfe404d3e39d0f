"""Fixed-width records, in any code page, laid out in the declaration or by a COBOL copybook."""
