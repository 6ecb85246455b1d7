"""What several rules look up, and the sentences that they share."""

MOST_NAMED = 10  # objects in one finding's evidence
