"""The statecharts, each with the actions of its states beside it."""
