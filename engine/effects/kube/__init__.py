"""Handlers that call Kubernetes."""
