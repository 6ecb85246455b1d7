"""Turns what Kubernetes and EC2 show into facts."""
