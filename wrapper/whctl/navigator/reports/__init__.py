"""`whctl report`: writes the SQL that summarises one or several facts by their conformed attributes."""
