"""Pure readings of the fleet and the log: statuses, counts, Events and timelines."""
