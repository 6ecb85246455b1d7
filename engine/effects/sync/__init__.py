"""Handlers of the duty `sync`. None of them touches an instance."""
