"""The coherent search."""
