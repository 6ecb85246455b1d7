"""Writes what the projections say back to Kubernetes: status, labels and Events."""
