"""The run folder, its tables, and the stages that fill it."""
