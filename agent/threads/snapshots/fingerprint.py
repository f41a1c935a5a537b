"""Whether the code that reads a snapshot would add the log up as the code that wrote it did."""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

from ..schema import StateSchema, add_messages
from ..values import Classes, describe_classes


def digest(texts: Iterable[str]) -> str:
    """Return a checksum of some texts."""
    checksum = hashlib.sha256()
    for text in texts:
        checksum.update(text.encode(errors="surrogatepass"))
        checksum.update(b"\0")
    return checksum.hexdigest()


def fingerprint(schema: StateSchema, classes: Mapping[str, Classes]) -> str:
    """Return a digest of this release, and of all in a state schema that a snapshot depends on."""
    reducers = {key: reducer_identity(reducer) for key, reducer in schema.reducers.items()}
    declared = {key: describe_classes(each) for key, each in classes.items()}
    parts = (sorted(reducers.items()), sorted(declared.items()), sorted(schema.initial().items()))
    return digest([_release(), repr(parts)])


def reducer_identity(reducer: Callable[..., Any]) -> str | None:
    """Return a text that changes whenever the reducer's results could, or `None` if no such text can be had."""
    if reducer is add_messages:
        return "add_messages"
    if isinstance(reducer, BuiltinFunctionType) and reducer.__module__ in ("builtins", "_operator"):
        return f"{reducer.__module__}.{reducer.__name__}"
    if not isinstance(reducer, FunctionType):
        return None
    if reducer.__closure__ or reducer.__defaults__ or reducer.__kwdefaults__:
        return None

    parts = [sys.version]
    for code in _with_nested(reducer.__code__):
        for instruction in dis.get_instructions(code):
            uses_global = "GLOBAL" in instruction.opname and instruction.argval in reducer.__globals__
            if uses_global or instruction.opname == "IMPORT_NAME":
                return None
        constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
        parts.append(repr((code.co_code, code.co_exceptiontable, code.co_argcount, code.co_names, constants)))
    return digest(parts)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


@cache
def _release() -> str:
    """The source itself stands for the release, so that nobody has to remember to raise a number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(path.read_text(encoding="utf-8") for path in sources)
