"""The simulated operational systems of the reference warehouse's grocery chain."""
