"""Caches and fresh reads of Kubernetes and EC2, shared by sources, handlers and the publisher."""
