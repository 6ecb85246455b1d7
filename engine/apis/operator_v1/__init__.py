"""`operator.openshift.io/v1`."""
