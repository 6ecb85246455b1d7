"""Carries out requests. Every handler is idempotent, and checks before it harms."""
