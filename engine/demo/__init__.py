"""`machinelog demo`: stories played in the sandbox."""
