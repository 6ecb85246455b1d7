"""The rules of a rollout. `scope.py` opens with how they fit together."""
