"""cluster.x-k8s.io/v1beta2. It differs from v1beta1 by fields that moved, and by its conditions."""
