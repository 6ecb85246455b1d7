"""A real control plane and a real NATS on loopback. EC2, kubelets and the cloud controller are simulated."""
