"""Work that the kit's macros hand to Python."""
