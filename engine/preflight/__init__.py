"""`machinelog preflight`: what would not work in this cluster. Nothing here changes anything."""
