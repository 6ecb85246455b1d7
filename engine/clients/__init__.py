"""Connections to Kubernetes and AWS. They know the protocols and nothing about Machines."""
