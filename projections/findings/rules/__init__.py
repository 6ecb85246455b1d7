"""One file for each finding code, which catalog.py lists."""
