"""One folder for each Kubernetes API version: its kinds, their views, and their status. No I/O."""
