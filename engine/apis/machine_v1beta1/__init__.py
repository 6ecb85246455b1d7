"""`machine.openshift.io/v1beta1`: the Machine API."""
