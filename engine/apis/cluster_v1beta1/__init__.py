"""`cluster.x-k8s.io/v1beta1` with the AWS provider's `v1beta2`, and their conversion."""
