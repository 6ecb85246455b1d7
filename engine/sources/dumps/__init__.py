"""Reads what people collect from a cluster, and turns it into a log."""
