"""A function's signature as a schema, and the way back from validated arguments to a call."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from inspect import Parameter
from types import GenericAlias
from typing import Annotated, Any, ParamSpecArgs, ParamSpecKwargs, Unpack, get_origin

import typing_extensions
from pydantic import BaseModel, ConfigDict, Field, create_model

from .._internal.json import JSON, omit
from .docstrings import underlying
from .hints import Hints, SharedDefault, for_pydantic, resolved
from .injection import ABSENT, Injection, Source, Supplied, injected_fields, injection_for, without_fields
from .runtime import ToolRuntime
from .runtime_hints import names_runtime
from .schema import Schema

_UNPACK_FORMS: tuple[object, ...] = (Unpack, typing_extensions.Unpack)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Signature:
    """The parameters of one function, sorted by who supplies them: the model, the run, or a `partial`.

    Attributes:
        schema: Validates the model's arguments. It is built from `args_schema`, or else inferred from the function.
        names: The parameters that the model supplies.
        hidden: The injected parameters that a call's arguments may hold too. They are not for `schema` to judge.
        defaults: Those of the function's own that `schema` does not fill in.
        hidden_defaults: The defaults of the `hidden` parameters.
    """

    def __init__(self, function: Callable[..., Any], args_schema: Any, skip_self: bool = False) -> None:
        self._fixed = _fixed_keywords(function)
        parameters = _parameters_of(function, self._fixed, skip_self)
        named = [parameter for parameter in parameters if parameter.kind not in _VARIADIC]

        self._schema_is_inferred = args_schema is None
        hints = _hints_of(function, parameters if self._schema_is_inferred else named)

        self._injected = injected_fields(args_schema) | _injected_parameters(named, hints)
        # The model may never set these.
        self._reserved = {*self._fixed, *self._injected}
        self.hidden = [name for name, injection in self._injected.items() if injection.source is not Source.RUNTIME]
        self.hidden_defaults = _defaults([parameter for parameter in named if parameter.name in self.hidden])
        self._required = _required_names(named)
        self._named = {parameter.name for parameter in named}
        self._takes_any_keyword = _takes_any_keyword(parameters)
        self._positional_only = [parameter.name for parameter in named if parameter.kind is Parameter.POSITIONAL_ONLY]

        from_model = [parameter for parameter in named if parameter.name not in self._injected]
        self.names = [parameter.name for parameter in from_model]

        self.defaults: dict[str, Any] = {}
        if self._schema_is_inferred:
            extra_type = _extra_keyword_type(parameters, hints)
            self.schema = Schema(self._build_model(from_model, hints, extra_type))
            self._inferred_from = (from_model, hints)
        else:
            self.schema = Schema(self._shown_part(args_schema))
            self._check_schema_matches(from_model, args_schema)
            self.defaults = _defaults(from_model)
        self.schema.receiver = self

    def by_name(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of an ordinary Python call as a model would send them."""
        positional = inspect.signature(function).bind_partial(*args).arguments
        from_runtime = self._reserved.difference(self.hidden)
        return {name: value for name, value in (positional | kwargs).items() if name not in from_runtime}

    def bind(
        self, function: Callable[..., Any], typed: Any, runtime: ToolRuntime[Any] | None, supplied: Supplied
    ) -> Callable[[], Any]:
        """Return `function`, ready to be called with the arguments that `schema` has validated."""
        keywords = self.keywords(typed)
        for name, injection in self._injected.items():
            value = injection.value(name, runtime, supplied)
            if value is ABSENT and name in self._required:
                raise TypeError(injection.advice(name))
            if value is not ABSENT and (name in self._named or self._takes_any_keyword):
                keywords[name] = value

        positional = [keywords.pop(name) for name in self._positional_only]
        return partial(function, *positional, **keywords)

    def dropped(self, typed: Any) -> set[str]:
        """Return the names of the validated arguments that the function would not be given."""
        return self._fields(typed).keys() - self.keywords(typed).keys()

    def as_model(self, title: str, descriptions: Mapping[str, str]) -> type[BaseModel] | None:
        """Return the inferred schema as a Pydantic class, unless a parameter's name cannot be a field's."""
        if any(name.startswith(("_", "model_")) or hasattr(BaseModel, name) for name in self.names):
            return None
        parameters, hints = self._inferred_from
        definitions: dict[str, Any] = {}
        for parameter in parameters:
            hint = for_pydantic(hints.get(parameter.name, Any))
            if parameter.name in descriptions:
                hint = Annotated[hint, Field(description=descriptions[parameter.name])]
            definitions[parameter.name] = (hint, _field_default(parameter))
        config = ConfigDict(extra="allow" if self._takes_any_keyword else "ignore")
        return create_model(title, __config__=config, **definitions)

    def _shown_part(self, args_schema: Any) -> Any:
        """Return a schema without the fields that are injected."""
        if isinstance(args_schema, dict):
            return _without_properties(args_schema, self.hidden)
        marked = {*self.hidden, *injected_fields(args_schema)}
        names = [name for name in getattr(args_schema, "model_fields", ()) if name in marked]
        if names:
            return without_fields(args_schema, names)
        return args_schema

    def keywords(self, typed: Any) -> dict[str, Any]:
        """Return the validated arguments that the function takes from the model, by name."""
        keywords = {}
        for name, value in self._fields(typed).items():
            is_accepted = self._takes_any_keyword or name in self.names
            if is_accepted and name not in self._reserved:
                keywords[name] = value
        return keywords

    def _fields(self, typed: Any) -> dict[str, Any]:
        if self._schema_is_inferred:
            # The model's fields are numbered, in the order of the parameters.
            values = dict(typed.model_extra or {})
            values.update(zip(self.names, vars(typed).values(), strict=True))
            return values
        if isinstance(typed, BaseModel):
            # An extra may have the name of a field that has an alias. The field is what has been validated.
            declared = {name: getattr(typed, name) for name in type(typed).model_fields}
            return dict(typed) | declared
        if isinstance(typed, dict):
            return dict(typed)
        return {field.name: getattr(typed, field.name) for field in fields(typed)}

    def _build_model(self, parameters: list[Parameter], hints: Hints, extra_type: Any) -> type[BaseModel]:
        # Fields are numbered and aliased, so that a parameter may be called `schema`, `model_config` or `_id`.
        aliases = {}
        definitions: dict[str, Any] = {}
        for number, parameter in enumerate(parameters):
            field_name = f"toolcall_parameter_{number}"
            hint = hints.get(parameter.name, Any)
            aliases[field_name] = parameter.name
            definitions[field_name] = (for_pydantic(hint), _field_default(parameter))

        if extra_type is not Any:
            definitions["__base__"] = _model_with_typed_extras(extra_type)

        config = ConfigDict(
            extra="allow" if self._takes_any_keyword else "ignore",
            alias_generator=lambda name: aliases.get(name, name),
        )
        return create_model("Arguments", __config__=config, **definitions)

    def _check_schema_matches(self, parameters: list[Parameter], args_schema: Any) -> None:
        """Refuse a schema with a field that would be dropped silently, or without one that the function needs."""
        offered = self._field_names(args_schema)

        unused = offered - set(self.names) - self._reserved
        if unused and not self._takes_any_keyword:
            raise ValueError(f"args_schema has the field {min(unused)!r}, which the function does not take")

        missing = _required_names(parameters) - offered
        if offered and missing:
            raise ValueError(f"the function needs {min(missing)!r}, which args_schema does not have")

    def _field_names(self, args_schema: Any) -> set[str]:
        if is_dataclass(args_schema):
            return {field.name for field in fields(args_schema)}
        model_fields = getattr(args_schema, "model_fields", None)
        if model_fields:
            return set(model_fields)
        return set(self.schema.json.get("properties", ()))


def _injected_parameters(parameters: list[Parameter], hints: Hints) -> dict[str, Injection]:
    injected = {}
    for parameter in parameters:
        if injection := injection_for(hints.get(parameter.name)):
            injected[parameter.name] = injection
        elif parameter.name == "run_manager" and parameter.default is None:
            # LangChain passes its callbacks here. There are none, so it keeps its default.
            injected[parameter.name] = Injection(Source.CALLER)
    return injected


def _without_properties(schema: JSON, names: list[str]) -> JSON:
    if not any(name in schema.get("properties", ()) for name in names):
        return schema
    required = [name for name in schema.get("required", ()) if name not in names]
    return {**schema, "properties": omit(schema["properties"], *names), "required": required}


def _fixed_keywords(function: Callable[..., Any]) -> set[str]:
    if isinstance(function, partial):
        return set(function.keywords)
    return set()


def _parameters_of(function: Callable[..., Any], fixed: set[str], skip_self: bool) -> list[Parameter]:
    declared = inspect.signature(function).parameters.values()
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ValueError("a generator does nothing when it is called; return the whole result instead")

    parameters = [parameter for parameter in declared if parameter.name not in fixed]
    if skip_self:
        return parameters[1:]
    return parameters


def _hints_of(function: Callable[..., Any], parameters: list[Parameter]) -> Hints:
    annotations = {}
    for parameter in parameters:
        if parameter.annotation is not Parameter.empty:
            annotations[parameter.name] = parameter.annotation

    source = underlying(function)
    namespace = getattr(source, "__globals__", None)
    if not namespace:
        module = inspect.getmodule(source) or inspect
        namespace = vars(module)
    return {name: _resolve(annotation, namespace) for name, annotation in annotations.items()}


def _resolve(annotation: Any, namespace: dict[str, Any]) -> Any:
    try:
        return resolved({"hint": annotation}, namespace)["hint"]
    except NameError:
        # It, or its context's class, is imported under TYPE_CHECKING. Neither is needed to inject it.
        if names_runtime(annotation):
            return ToolRuntime
        raise


def _defaults(parameters: list[Parameter]) -> dict[str, Any]:
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not Parameter.empty}


def _required_names(parameters: list[Parameter]) -> set[str]:
    return {parameter.name for parameter in parameters if parameter.default is Parameter.empty}


def _takes_any_keyword(parameters: list[Parameter]) -> bool:
    return any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters)


def _field_default(parameter: Parameter) -> Any:
    if parameter.default is Parameter.empty:
        return ...
    try:
        hash(parameter.default)
    except TypeError:
        return Field(default_factory=SharedDefault(parameter.default))
    return parameter.default


def _model_with_typed_extras(extra_type: Any) -> type:
    extras = GenericAlias(dict, (str, for_pydantic(extra_type)))
    namespace = {"__annotations__": {"__pydantic_extra__": extras}, "__module__": __name__}
    return type("Open", (BaseModel,), namespace)


def _extra_keyword_type(parameters: list[Parameter], hints: Hints) -> Any:
    """Return the type of each value in `**kwargs`. Raises `ValueError` for what named arguments cannot fill."""
    extra_type: Any = Any
    for parameter in parameters:
        name = parameter.name
        hint = hints.get(name, Any)
        if hint is object or isinstance(hint, ParamSpecArgs | ParamSpecKwargs):
            hint = Any

        if parameter.kind is Parameter.VAR_POSITIONAL:
            # A wrapper's untyped (*args, **kwargs) works with named arguments alone.
            is_wrapper = hint is Any and _takes_any_keyword(parameters)
            if not is_wrapper:
                raise ValueError(f"a model gives arguments by name, so *{name} would stay empty; take a list instead")
        elif parameter.kind is Parameter.VAR_KEYWORD:
            if get_origin(hint) in _UNPACK_FORMS:
                raise ValueError(f"Unpack is not read from **{name}; pass the TypedDict as args_schema=")
            extra_type = hint
    return extra_type
