"""The fleet, its indexes, and the fold that builds it from records. It calls no policy."""
