"""Findings about Machines."""
