"""`machineconfiguration.openshift.io/v1`."""
