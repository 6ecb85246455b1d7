"""Findings about MachineConfigPools."""
