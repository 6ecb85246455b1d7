"""Rules that span entities, one to a file."""
