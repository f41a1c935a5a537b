"""What a function's signature and docstring say about it as a tool."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, create_model

from .._json import JSON
from .hints import for_pydantic, resolved
from .runtime import ToolRuntime
from .schema import Schema

_KEPT_SECTIONS = ("Note", "Notes", "Warning", "Warnings", "Important")


def read_docstring(text: str | None) -> tuple[str, dict[str, str]]:
    """A Google, NumPy or Sphinx docstring's description, and that of each parameter."""
    text = inspect.cleandoc(text or "")
    if "\n" not in text:
        return text, {}
    from docstring_parser import ParseError, google, numpydoc, rest

    notes = [google.Section(title, title.lower(), google.SectionType.SINGULAR) for title in _KEPT_SECTIONS]
    readings = []
    for parse in (google.GoogleParser([*google.DEFAULT_SECTIONS, *notes]).parse, numpydoc.parse, rest.parse):
        with suppress(ParseError):
            readings.append(parse(text))
    best = max(readings, key=lambda reading: len(reading.params), default=None)
    if best is None or not best.params:
        return text, {}
    kept = [m for m in best.meta if m.description and m.args[0].title() in (*_KEPT_SECTIONS, "Examples")]
    parts = [(best.description or "").strip(), *(f"{m.args[0].title()}: {m.description}" for m in kept)]
    described = {n.strip(): p.description for p in best.params if p.description for n in p.arg_name.split(",")}
    return "\n\n".join(filter(None, parts)), described


def describe_properties(schema: Schema, descriptions: dict[str, str]) -> None:
    """Give `schema`'s properties the docstring's words, unless they have their own."""
    for name, field in schema.json.get("properties", {}).items():
        if name in descriptions and isinstance(field, dict):
            field.setdefault("description", descriptions[name])


def underlying(function: Any) -> Any:
    """The function that holds a callable's docstring and annotations."""
    while isinstance(function, partial):
        function = function.func
    return inspect.unwrap(function)


class Signature:
    """Turns checked arguments into a call of one function."""

    def __init__(self, function: Callable[..., Any], args_schema: Any, skip_self: bool = False) -> None:
        fixed = function.keywords if isinstance(function, partial) else {}  # The model may not override these.
        listed = [p for p in inspect.signature(function).parameters.values() if p.name not in fixed][skip_self:]
        named = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        source = underlying(function)
        namespace = getattr(source, "__globals__", None) or vars(inspect.getmodule(source) or inspect)
        hints = resolved({p.name: p.annotation for p in named if p.annotation is not p.empty}, namespace)
        self._injected = [name for name, hint in hints.items() if _is_runtime(hint)]
        self._needs_runtime = any(p.name in self._injected and p.default is p.empty for p in named)
        self._positional = [p.name for p in named if p.kind is p.POSITIONAL_ONLY]
        self._open = any(p.kind is p.VAR_KEYWORD for p in listed)
        self._fixed = set(fixed)
        self._names = [p.name for p in named if p.name not in self._injected]
        self._inferred = args_schema is None
        if args_schema is None:
            # Fields go by number, so that a parameter may be called `schema`, `model_config` or `_id`.
            fields: JSON = {
                f"field_{number}": (
                    Annotated[for_pydantic(hints.get(p.name, Any)), Field(alias=p.name)],
                    ... if p.default is p.empty else p.default,
                )
                for number, p in enumerate(p for p in named if p.name in self._names)
            }
            config = ConfigDict(extra="allow" if self._open else "ignore")
            args_schema = create_model("Arguments", __config__=config, **fields)
        self.schema = Schema(args_schema)

    def bind(self, function: Callable[..., Any], typed: Any, runtime: ToolRuntime[Any] | None) -> Callable[[], Any]:
        """`function`, ready to be called with the validated arguments."""
        if self._inferred:
            given = {**(typed.model_extra or {}), **dict(zip(self._names, vars(typed).values(), strict=True))}
        elif isinstance(typed, dict | BaseModel):
            given = dict(typed)
        else:
            given = {name: getattr(typed, name) for name in typed.__dataclass_fields__}
        barred = {*self._fixed, *self._injected}
        keywords = {k: v for k, v in given.items() if k not in barred and (self._open or k in self._names)}
        if runtime is not None:
            keywords |= dict.fromkeys(self._injected, runtime)
        elif self._needs_runtime:
            raise TypeError("This tool takes a ToolRuntime. Run it in an agent, or pass runtime=ToolRuntime(...).")
        return partial(function, *[keywords.pop(name) for name in self._positional], **keywords)


def _is_runtime(hint: Any) -> bool:
    return ToolRuntime in (hint, get_origin(hint)) or any(map(_is_runtime, get_args(hint)))
