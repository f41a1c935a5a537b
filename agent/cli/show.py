"""Print a fixture as a conversation."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("file", metavar="FILE", help="a fixture that toolcall.testing.recording wrote")


def run(options: Namespace) -> int:
    """Print the file. Each kind of file has a module of its own, imported only when it is needed."""
    from ._show_fixture import show_fixture

    show_fixture(options.file)
    return 0
