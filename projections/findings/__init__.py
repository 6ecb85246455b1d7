"""What can be wrong, one file to a subject. `projections/diagnosis.py` puts them together."""
