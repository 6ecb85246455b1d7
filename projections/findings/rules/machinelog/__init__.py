"""Findings about machinelog's own work."""
