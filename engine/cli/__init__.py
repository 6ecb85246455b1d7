"""The machinelog command."""
