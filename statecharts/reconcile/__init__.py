"""One round: which entities a fact concerns, and what is decided about them."""
