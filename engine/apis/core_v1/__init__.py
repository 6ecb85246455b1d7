"""`v1`: Nodes and ConfigMaps."""
