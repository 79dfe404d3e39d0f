"""whctl turns databases and files into a dimensional warehouse that is right about the past."""
