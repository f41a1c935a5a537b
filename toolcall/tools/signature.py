"""What a function's signature and docstring say about it as a tool."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from types import GenericAlias
from typing import Any, ParamSpecArgs, ParamSpecKwargs, Unpack, get_args, get_origin

import typing_extensions
from pydantic import BaseModel, ConfigDict, Field, create_model

from .._internal.json import JSON
from .hints import SharedDefault, for_pydantic, resolved
from .runtime import ToolRuntime
from .schema import Schema

_UNPACK: tuple[Any, ...] = (Unpack, typing_extensions.Unpack)

# In each style, the sections on parameters, results and exceptions. Whatever else is written is for the model.
_TITLES = "Arguments|Args|Parameters|Params|Attributes|Returns|Yields|Raises"
_INDENTED = r"(?:\n* +.*\n)"
_GOOGLE = rf"^(?:{_TITLES}): *\n{_INDENTED}+"
_NAMES = r"[\w*]+(?:, *[\w*]+)*(?: :.*\n|\n(?=\w+ ?:| ))"
_PROSE = r"[A-Z]\w+(?:: | [a-z])"
_ENTRY = rf"\n*(?!{_PROSE})(?:{_NAMES}|[\w*].*[^:.\n]\n(?= )){_INDENTED}*"
_NUMPY = rf"^(?:{_TITLES}|Other Parameters) *\n-+ *\n(?:{_ENTRY})+"
_PARAMETER = rf":(?:param|parameter|arg|argument|key|keyword|attribute) .*\n(?:{_INDENTED}|\w.*\n)*"
_SPHINX = rf"^(?:{_PARAMETER}|:(?:r?type|returns?|yields?|raises?)\b.*\n{_INDENTED}*)"
_ASIDE = r"(?=[A-Z])(?i:notes?|warnings?|important|caution|rules?)"  # Indented as if it were a parameter.


def read_docstring(text: str | None) -> tuple[str, dict[str, str]]:
    """A Google, NumPy or Sphinx docstring's description, and that of each parameter."""
    text = inspect.cleandoc(text or "")
    if "\n" not in text:
        return text, {}
    from docstring_parser import ParseError, google, numpydoc, rest

    lines = "".join(f"{line.rstrip()}\n" for line in text.splitlines())
    readings = []
    for style, parse in ((_GOOGLE, google.parse), (_NUMPY, numpydoc.parse), (_SPHINX, rest.parse)):
        with suppress(ParseError):
            readings.append((style, parse("\n" + "".join(re.findall(style, lines, re.M))).params))
    style, parameters = max(readings, key=lambda reading: len(reading[1]))
    if not parameters:
        return text, {}
    parts = [part.strip("\n") for part in re.split(style, lines, flags=re.M)]
    parts += [f"{p.arg_name}: {p.description}" for p in parameters if re.fullmatch(_ASIDE, p.arg_name)]
    described = {n.strip(): p.description for p in parameters if p.description for n in p.arg_name.split(",")}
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


def docstring_of(function: Any) -> str | None:
    """A callable's docstring. An object's is that of its `__call__`, or else that of its class."""
    source = underlying(function)
    call = type(source).__call__
    return (call.__doc__ if inspect.isfunction(call) else None) or inspect.getdoc(source)


class Signature:
    """Turns checked arguments into a call of one function."""

    def __init__(self, function: Callable[..., Any], args_schema: Any, skip_self: bool = False) -> None:
        fixed = function.keywords if isinstance(function, partial) else {}  # The model may not override these.
        listed = [p for p in inspect.signature(function).parameters.values() if p.name not in fixed][skip_self:]
        named = [p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        source = underlying(function)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ValueError("a generator does nothing when it is called; return the whole result instead")
        namespace = getattr(source, "__globals__", None) or vars(inspect.getmodule(source) or inspect)
        read = listed if args_schema is None else named
        hints = resolved({p.name: p.annotation for p in read if p.annotation is not p.empty}, namespace)
        self._injected = [name for name, hint in hints.items() if _is_runtime(hint)]
        self._needs_runtime = any(p.name in self._injected and p.default is p.empty for p in named)
        self._positional = [p.name for p in named if p.kind is p.POSITIONAL_ONLY]
        self._open = any(p.kind is p.VAR_KEYWORD for p in listed)
        self._fixed = set(fixed)
        asked = [p for p in named if p.name not in self._injected]
        self._names = [p.name for p in asked]
        self._inferred = args_schema is None
        self.schema = Schema(
            self._model(asked, hints, _extra_type(listed, hints)) if args_schema is None else args_schema
        )
        if args_schema is not None:
            self._match(asked, args_schema)

    def _model(self, asked: list[inspect.Parameter], hints: JSON, extra: Any) -> Any:
        # Fields go by number, so that a parameter may be called `schema`, `model_config` or `_id`.
        names = {f"toolcall_parameter_{number}": p.name for number, p in enumerate(asked)}
        written: JSON = {
            field: (for_pydantic(hints.get(p.name, Any)), _default(p)) for field, p in zip(names, asked, strict=True)
        }
        if extra is not Any:
            typed = {"__pydantic_extra__": GenericAlias(dict, (str, for_pydantic(extra)))}
            written["__base__"] = type("Open", (BaseModel,), {"__annotations__": typed, "__module__": __name__})
        config = ConfigDict(
            extra="allow" if self._open else "ignore", alias_generator=lambda name: names.get(name, name)
        )
        return create_model("Arguments", __config__=config, **written)

    def _match(self, asked: list[inspect.Parameter], args_schema: Any) -> None:
        """A field that the function does not take would be dropped without a word."""
        if is_dataclass(args_schema):
            offered = {field.name for field in fields(args_schema)}
        else:
            offered = set(getattr(args_schema, "model_fields", None) or self.schema.json.get("properties", ()))
        if not self._open and (spare := offered - {*self._names, *self._injected, *self._fixed}):
            raise ValueError(f"args_schema has the field {min(spare)!r}, which the function does not take")
        if offered and (missing := {p.name for p in asked if p.default is p.empty} - offered):
            raise ValueError(f"the function needs {min(missing)!r}, which args_schema does not have")

    def bind(self, function: Callable[..., Any], typed: Any, runtime: ToolRuntime[Any] | None) -> Callable[[], Any]:
        """`function`, ready to be called with the validated arguments."""
        if self._inferred:
            given = {**(typed.model_extra or {}), **dict(zip(self._names, vars(typed).values(), strict=True))}
        elif isinstance(typed, dict | BaseModel):
            given = dict(typed)
        else:
            given = {field.name: getattr(typed, field.name) for field in fields(typed)}
        barred = {*self._fixed, *self._injected}
        keywords = {k: v for k, v in given.items() if k not in barred and (self._open or k in self._names)}
        if runtime is not None:
            keywords |= dict.fromkeys(self._injected, runtime)
        elif self._needs_runtime:
            raise TypeError("This tool takes a ToolRuntime. Run it in an agent, or pass runtime=ToolRuntime(...).")
        return partial(function, *[keywords.pop(name) for name in self._positional], **keywords)


def _default(parameter: inspect.Parameter) -> Any:
    try:
        hash(parameter.default)
    except TypeError:
        return Field(default_factory=SharedDefault(parameter.default))
    return ... if parameter.default is parameter.empty else parameter.default


def _extra_type(listed: list[inspect.Parameter], hints: JSON) -> Any:
    """The type of each of `**kwargs`. Refuses what named arguments cannot fill."""
    is_open, extra = any(p.kind is p.VAR_KEYWORD for p in listed), Any
    for p in listed:
        hint = hints.get(p.name, Any)
        hint = Any if hint is object or isinstance(hint, ParamSpecArgs | ParamSpecKwargs) else hint
        if p.kind is p.VAR_POSITIONAL and not (is_open and hint is Any):  # A wrapper's (*args, **kwargs) works.
            raise ValueError(f"a model gives arguments by name, so *{p.name} would stay empty; take a list instead")
        if p.kind is p.VAR_KEYWORD and get_origin(extra := hint) in _UNPACK:
            raise ValueError(f"Unpack is not read from **{p.name}; pass the TypedDict as args_schema=")
    return extra


def _is_runtime(hint: Any, seen: tuple[Any, ...] = ()) -> bool:
    kind = get_origin(hint) or hint
    if isinstance(kind, type) and issubclass(kind, ToolRuntime):
        return True
    aliased = [kind.__value__] if hasattr(kind, "__value__") else []  # type Name = ...
    return any(_is_runtime(inner, (*seen, kind)) for inner in (*get_args(hint), *aliased) if inner not in seen)
