"""The log: its format, the JetStream stream that holds it, and exports."""
