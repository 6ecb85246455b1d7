"""The steps of a rollout. Each works it out again from fresh reads, and does only what still holds."""
