"""`config.openshift.io/v1`."""
