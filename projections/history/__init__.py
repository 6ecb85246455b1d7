"""What happened: stories, timelines, diagrams, and the check of a log."""
