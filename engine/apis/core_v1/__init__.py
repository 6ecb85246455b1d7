"""`v1`: Nodes, pods and ConfigMaps."""
