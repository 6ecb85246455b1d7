"""Findings about Nodes and their certificates."""
