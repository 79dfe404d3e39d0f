"""Readers fetch rows. They do not know which rows changed: that is the job of `whctl.extract`."""
