"""Paths, files and locks, on a disk or in object storage; and common file formats."""
