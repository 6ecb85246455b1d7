"""`machinelog demo`: stories run in the sandbox."""
