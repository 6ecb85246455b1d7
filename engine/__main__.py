"""Lets the demo start the daemon with the very Python that runs it."""

from engine.cli.main import main

if __name__ == "__main__":
    main()
