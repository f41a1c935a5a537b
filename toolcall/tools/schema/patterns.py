"""Running the regular expressions of JSON Schema, in linear time or else within a budget.

Pydantic's engine, which is Rust's, takes linear time. It has no lookaround and no backreferences, so a pattern with
those goes to the `regex` package, which backtracks but can be stopped.
"""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from .budget import current_budget
from .ecmascript import Rewritten, rewrite

Matcher = Callable[[str], bool]

# An ordinary match is linear work, so that a long list of them is not refused.
_FREE_SECONDS_PER_TEXT = 1e-5
# The `regex` package writes repeats out, at about 250 bytes for each token.
_MAX_UNROLLED_SIZE = 100_000
# To `re` these are plain text. To `regex`, `{id}` asks for fuzzy matching, and `[[:alpha:]]` is a POSIX class.
_EXTRA_SYNTAX = re.compile(
    r"""
    \\N\{ | \\.  # An escape, which stays as it is.
    | (?P<mark>
        \{ (?! [0-9]+\} | [0-9]*,[0-9]*\} )  # A brace that begins no repeat.
        | (?<=\[) :
    )
    """,
    re.VERBOSE | re.DOTALL,
)


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Matcher:
    """Return a test of whether a text holds a match of `pattern`. Raises `ValueError` if it cannot be run.

    The test raises `OverBudgetError` once the texts of a value have together used up its budget.
    """
    try:
        rewritten = rewrite(pattern)
        if not rewritten.is_possessive:
            with suppress(SchemaError):
                return _linear_matcher(rewritten)
        return _backtracking_matcher(rewritten, pattern)
    except ValueError as error:
        raise ValueError(f"the pattern {pattern!r:.200} cannot be checked ({error}); rewrite it") from None


def _linear_matcher(rewritten: Rewritten) -> Matcher:
    validator = SchemaValidator(core_schema.str_schema(pattern=rewritten.text))

    def matches(text: str) -> bool:
        if not text.isascii():
            # Rust's strings cannot hold half of a surrogate pair.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return validator.isinstance_python(text)

    return matches


def _backtracking_matcher(rewritten: Rewritten, pattern: str) -> Matcher:
    import regex

    if rewritten.unrolled_size > _MAX_UNROLLED_SIZE:
        raise ValueError(f"its repeats come to more than {_MAX_UNROLLED_SIZE:,} items")
    # Its older releases have only Python's spelling for the end of the text.
    source = rewritten.text.replace(r"\z", r"\Z")
    try:
        compiled = regex.compile(source, regex.VERSION0)
    except regex.error as error:
        # The position is one in the rewritten pattern, which nobody sees.
        raise ValueError(str(error).partition(" at position")[0]) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return _within_budget(compiled, pattern)


def python_matcher(pattern: re.Pattern[str]) -> Matcher:
    """Return a test that reads `pattern` as Python's `re` does, but within the budget."""
    import regex

    # The two packages number their flags differently.
    flags = regex.VERSION0
    for flag in re.RegexFlag(pattern.flags):
        flags |= getattr(regex, str(flag.name))
    source = _EXTRA_SYNTAX.sub(_escape_mark, pattern.pattern)
    return _within_budget(regex.compile(source, flags), pattern.pattern)


def _escape_mark(found: re.Match[str]) -> str:
    return "\\" + found[0] if found["mark"] else found[0]


def _within_budget(compiled: Any, pattern: str) -> Matcher:
    reason = f"their texts are slow to match against {pattern!r:.200}"

    def matches(text: str) -> bool:
        budget = current_budget()
        # The package reads a negative timeout as none.
        budget.spend(0, reason)
        start = time.thread_time()
        try:
            found = compiled.search(text, timeout=budget.seconds_left)
            seconds = time.thread_time() - start - _FREE_SECONDS_PER_TEXT
        except TimeoutError:
            found = None
            seconds = budget.seconds_left
        budget.spend(max(seconds, 0), reason)
        return found is not None

    return matches
