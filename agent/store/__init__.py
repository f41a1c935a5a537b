"""Data that outlives a thread, such as what is known about a user."""

from .base import Item
from .memory import InMemoryStore
from .postgres import PostgresStore
from .sqlite import SqliteStore

__all__ = ["InMemoryStore", "Item", "PostgresStore", "SqliteStore"]
