"""Running the regular expressions of JSON Schema, in linear time or else within a budget.

Pydantic's engine, which is Rust's, takes linear time. It has no lookaround and no backreferences, so a pattern with
those goes to the `regex` package, which backtracks but can be stopped.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from .ecmascript import Rewritten, rewrite

Matcher = Callable[[str], bool]

_MAX_BACKTRACKING_SECONDS = 1.0
# The `regex` package writes repeats out, at about 250 bytes for each token.
_MAX_UNROLLED_SIZE = 100_000


@lru_cache(maxsize=1024)
def matcher(pattern: str) -> Matcher:
    """Return a test of whether a text holds a match of `pattern`. Raises `ValueError` if it cannot be run.

    The test raises `TimeoutError` for a text that it cannot decide within the budget.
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

    def matches(text: str) -> bool:
        try:
            return compiled.search(text, timeout=_MAX_BACKTRACKING_SECONDS) is not None
        except TimeoutError:
            raise TimeoutError(f"a text takes too long to match against {pattern!r:.200}") from None

    return matches
