"""Findings about the objects that create and replace Machines."""
