"""Finding a tool's docstring, and splitting it into descriptions of the tool and of its parameters."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

# Each style's pattern matches its sections on parameters, results and exceptions. All other text describes the tool.
_TITLES = "Arguments|Args|Parameters|Params|Attributes|Returns|Yields|Raises"
_INDENTED_LINE = r"(?:\n* +.*\n)"

_GOOGLE_SECTION = rf"^(?:{_TITLES}): *\n{_INDENTED_LINE}+"

_NUMPY_NAMES = r"[\w*]+(?:, *[\w*]+)*(?: :.*\n|\n(?=\w+ ?:| ))"
_START_OF_PROSE = r"[A-Z]\w+(?:: | [a-z])"
_NUMPY_ENTRY = rf"\n*(?!{_START_OF_PROSE})(?:{_NUMPY_NAMES}|[\w*].*[^:.\n]\n(?= )){_INDENTED_LINE}*"
_NUMPY_SECTION = rf"^(?:{_TITLES}|Other Parameters) *\n-+ *\n(?:{_NUMPY_ENTRY})+"

_SPHINX_PARAMETER = rf":(?:param|parameter|arg|argument|key|keyword|attribute) .*\n(?:{_INDENTED_LINE}|\w.*\n)*"
_SPHINX_SECTION = rf"^(?:{_SPHINX_PARAMETER}|:(?:r?type|returns?|yields?|raises?)\b.*\n{_INDENTED_LINE}*)"

# A remark such as "Note: ..." that is indented as if it were a parameter.
_REMARK = r"(?=[A-Z])(?i:notes?|warnings?|important|caution|rules?)"


class Docstring(NamedTuple):
    """The description of a tool, and of each of its parameters by name."""

    description: str
    parameters: dict[str, str]


class _Entry(NamedTuple):
    """One entry in a list of parameters. NumPy's style allows several names, separated by commas."""

    names: str
    description: str | None


class _Parsed(NamedTuple):
    """The entries that a docstring has when it is read in one style."""

    section_pattern: str
    entries: list[_Entry]


def underlying(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function that holds a callable's docstring and annotations."""
    while isinstance(function, partial):
        function = function.func
    unwrapped: Callable[..., Any] = inspect.unwrap(function)
    return unwrapped


def docstring_of(function: Callable[..., Any]) -> str | None:
    """Return a callable's docstring. An object's is that of its `__call__`, or else that of its class."""
    source = underlying(function)
    call_method = type(source).__call__
    if inspect.isfunction(call_method) and call_method.__doc__:
        return call_method.__doc__
    if inspect.isclass(source):
        # What Pydantic says of its own base classes describes no tool.
        own_classes = [cls for cls in source.__mro__[:-1] if not cls.__module__.startswith("pydantic.")]
        return next((cls.__doc__ for cls in own_classes if cls.__doc__), None)
    return inspect.getdoc(source)


def read_docstring(text: str | None) -> Docstring:
    """Parse a docstring in the Google, NumPy or Sphinx style."""
    text = inspect.cleandoc(text or "")
    if "\n" not in text:
        return Docstring(text, {})

    lines = "".join(f"{line.rstrip()}\n" for line in text.splitlines())
    parsed = _parse_in_best_style(lines)
    if not parsed.entries:
        return Docstring(text, {})

    prose = re.split(parsed.section_pattern, lines, flags=re.MULTILINE)
    paragraphs = [part.strip("\n") for part in prose]
    parameters = {}
    for entry in parsed.entries:
        if re.fullmatch(_REMARK, entry.names):
            paragraphs.append(f"{entry.names}: {entry.description}")
        if entry.description:
            for name in entry.names.split(","):
                parameters[name.strip()] = entry.description

    description = "\n\n".join(filter(None, paragraphs))
    return Docstring(description, parameters)


def _parse_in_best_style(lines: str) -> _Parsed:
    """Parse the docstring in each style, and return the result that has the most parameters."""
    # It is imported here so that a program with only one-line docstrings never loads it.
    from docstring_parser import ParseError, google, numpydoc, rest

    parsers = {
        _GOOGLE_SECTION: google.parse,
        _NUMPY_SECTION: numpydoc.parse,
        _SPHINX_SECTION: rest.parse,
    }
    results = []
    for pattern, parse in parsers.items():
        sections = "".join(re.findall(pattern, lines, re.MULTILINE))
        try:
            parameters = parse("\n" + sections).params
        except ParseError:
            continue
        entries = [_Entry(parameter.arg_name, parameter.description) for parameter in parameters]
        results.append(_Parsed(pattern, entries))
    return max(results, key=lambda result: len(result.entries))
