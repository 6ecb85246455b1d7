"""One file for each code that only preflight reports. checks.py lists them."""
