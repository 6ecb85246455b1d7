"""Everything that touches the outside world. It decides nothing."""
