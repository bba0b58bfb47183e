"""A run in the forms in which it leaves the playground."""
