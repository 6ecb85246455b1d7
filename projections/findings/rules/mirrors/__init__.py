"""Findings about the mirroring between the two APIs."""
