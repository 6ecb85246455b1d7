"""The page that the daemon serves and that `replay -o html` writes."""
