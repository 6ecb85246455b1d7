"""Reads Kubernetes objects into the core's slim views. Raw dicts stop here."""
