"""The controls, a file for each panel."""
