"""Running the ECMAScript regular expressions of JSON Schema in Python."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

_TOKEN = re.compile(
    r"""
      \\k<(?P<name>\w+)>      # a reference to a named group
    | \\.                     # any other escape, which is kept
    | \[(?:\\.|[^\]\\])*\]    # a character class, which is kept
    | \(\?<(?![=!])           # the start of a named group
    | \$                      # the end, which in Python would also match before a last newline
    """,
    re.DOTALL | re.VERBOSE,
)
_PYTHON_SPELLINGS = {"$": r"\Z", "(?<": "(?P<"}


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Callable[[str], object]:
    """Return a test of whether a text holds a match of `pattern`. Raises `ValueError` if it cannot be run."""
    translated = _TOKEN.sub(_translate_token, pattern)
    with suppress(re.error, OverflowError):
        return re.compile(translated).search

    # Pydantic's engine has the \p{...} that Python's lacks, but no lookaround.
    try:
        validator = SchemaValidator(core_schema.str_schema(pattern=pattern))
    except SchemaError:
        raise ValueError(f"the pattern {pattern!r:.200} is invalid or cannot be checked; rewrite it") from None
    return validator.isinstance_python


def _translate_token(token: re.Match[str]) -> str:
    if token["name"]:
        return f"(?P={token['name']})"
    return _PYTHON_SPELLINGS.get(token[0], token[0])
