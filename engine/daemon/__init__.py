"""The long-running process: who writes the log, and what one run consists of."""
