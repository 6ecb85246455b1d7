"""Handlers that call AWS."""
