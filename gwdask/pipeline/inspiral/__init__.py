"""The templated search."""
