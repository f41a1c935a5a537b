"""What a saver or a store holds on to: one `Database` for each process that uses it."""

import os
import weakref
from functools import partial
from typing import TYPE_CHECKING

from ..tables import Tables

if TYPE_CHECKING:
    from .database import Database


class Client:
    """Checks the settings of the class named `owner`, and closes its connections when it is collected."""

    def __init__(
        self, owner: str, url: str, tables: Tables, max_connections: int, timeout: float, read_only: bool = False
    ) -> None:
        try:
            from .database import Database
        except ImportError as error:
            advice = "In a checkout of toolcall, run: pip install '.[postgres]'"
            raise ImportError(f"{owner} needs the 'postgres' extra ({error}). {advice}") from error
        if max_connections < 1:
            raise ValueError(f"max_connections must be at least 1, not {max_connections!r}.")
        self._new_database = partial(Database, url, tables, max_connections, timeout, read_only)
        self._databases: dict[int, Database] = {}
        weakref.finalize(self, _close_database, self._databases)

    @property
    def database(self) -> "Database":
        """The current process's access to the database."""
        # There is no lock here, since a fork could leave it locked in the child.
        pid = os.getpid()
        return self._databases.get(pid) or self._databases.setdefault(pid, self._new_database())

    def close(self) -> None:
        """Close the connections. A later use opens new ones."""
        _close_database(self._databases)


def _close_database(databases: dict[int, "Database"]) -> None:
    if database := databases.pop(os.getpid(), None):
        database.close()
