"""What each object should say, and what `machinelog status` shows."""
