"""Print a fixture or a stored thread as a conversation."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("file", metavar="FILE", help="a fixture, a SQLite thread database, or a PostgreSQL URL")
    parser.add_argument("--thread", metavar="ID", help="the thread to print (default: list the database's threads)")


def run(options: Namespace) -> int:
    """Print the file. Each kind of file has a module of its own, imported only when it is needed."""
    from ._show_fixture import show_fixture
    from .show_thread import is_thread_database, show_threads

    if options.thread is not None or is_thread_database(options.file):
        show_threads(options.file, options.thread)
    else:
        show_fixture(options.file)
    return 0
