"""The entry point of the machinelog command, and of `python -m engine`."""

import sys


def main() -> None:
    try:
        from engine.cli.main import main as run_command

        run_command()
    except KeyboardInterrupt:  # before Typer has been imported, which ends a command the same way
        sys.exit(130)


if __name__ == "__main__":
    main()
