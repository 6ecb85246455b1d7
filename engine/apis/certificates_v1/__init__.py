"""`certificates.k8s.io/v1`."""
