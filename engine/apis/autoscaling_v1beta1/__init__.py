"""`autoscaling.openshift.io/v1beta1`."""
