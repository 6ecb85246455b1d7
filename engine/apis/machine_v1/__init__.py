"""`machine.openshift.io/v1`."""
