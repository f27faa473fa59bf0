"""Signals that are added to the strain as it is read, for any search."""
