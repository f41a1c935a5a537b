"""The default search, which ranks tools by the words that they share with a query."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from toolcall import BaseTool

# SQLite's full-text index supplies BM25 and English stemming. A word counts most in a name.
_CREATE = "CREATE VIRTUAL TABLE tools USING fts5(name, description, parameters, tokenize='porter unicode61')"
_INSERT = "INSERT INTO tools(rowid, name, description, parameters) VALUES (?, ?, ?, ?)"
_SELECT = "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 4, 2, 1), rowid"

_MAX_QUERY_WORDS = 64
_FILLER_WORDS = frozenset({"a", "an", "and", "for", "in", "is", "of", "on", "or", "the", "to", "tool", "with"})

_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Thai, Japanese and Chinese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def search_by_keywords(query: str, tools: Sequence[BaseTool]) -> list[BaseTool]:
    """Return the tools that `query` names exactly, and then those that share a word with it, the best first."""
    written = {query.strip(), *re.split(r"[\s,]+", query)}
    named = [tool for tool in tools if tool.name in written and _is_distinctive(tool.name, query)]
    return named + _ranked(query, tools)


def _is_distinctive(name: str, query: str) -> bool:
    """A name such as `get` may be just a word of a longer query."""
    return name == query.strip() or len(_WORD.findall(_CAMEL_CASE_JOINT.sub(" ", name))) > 1


def _ranked(query: str, tools: Sequence[BaseTool]) -> list[BaseTool]:
    words = [word for word in dict.fromkeys(_words(query)) if word not in _FILLER_WORDS]
    if not words:
        return []
    any_word = " OR ".join(f'"{word}"' for word in words[:_MAX_QUERY_WORDS])
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(_CREATE)
        index.executemany(_INSERT, [(position, *_columns(tool)) for position, tool in enumerate(tools)])
        return [tools[position] for (position,) in index.execute(_SELECT, [any_word])]


def _columns(tool: BaseTool) -> list[str]:
    parameters = []
    for name, schema in tool.args.items():
        description = schema.get("description", "") if isinstance(schema, dict) else ""
        parameters.append(f"{name} {description}")
    texts = (tool.name, tool.description or "", " ".join(parameters))
    return [" ".join(_words(text)) for text in texts]


def _words(text: str) -> list[str]:
    """Return the words in lower case. `GitHub` gives `github` too, beside `git` and `hub`."""
    words = []
    for word in _WORD.findall(text):
        parts = _CAMEL_CASE_JOINT.split(word)
        words += [word, *parts] if len(parts) > 1 else parts
    return [word.lower() for word in words]
