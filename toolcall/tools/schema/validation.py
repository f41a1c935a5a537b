"""A Python type or a JSON Schema, as one thing that can be shown to a model and can check its answer."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, NoReturn

from pydantic import BaseModel, TypeAdapter, ValidationError, WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ..._internal.json import JSON
from ..hints import SharedDefault, for_pydantic
from .coercion import Coercion, converted_where, with_scalars_of
from .jsonschemas import CONSTRAINTS, check_written, tidy
from .keywords import CHECKED_FORMATS, validator_for

_FAULTS_SHOWN = 10


class _Generator(GenerateJsonSchema):
    """Leaves out a default that JSON cannot hold, such as a sentinel or infinity, and notes what a check must add."""

    ignored_warning_kinds = {*GenerateJsonSchema.ignored_warning_kinds, "non-serializable-default"}
    has_written_rules = False  # Pydantic shows these, and does not enforce them.
    exposes_input = False  # A validator is handed a list or dict of the input itself, and may edit it.

    def generate_inner(self, schema: Any) -> JSON:
        notes, cls = schema.get("metadata") or {}, schema.get("cls")
        config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
        markers = [getattr(hook, "__self__", None) for hook in notes.get("pydantic_js_annotation_functions", ())]
        written = [marker.json_schema for marker in markers if isinstance(marker, WithJsonSchema)]
        for extra in filter(None, (notes.get("pydantic_js_extra"), config.get("json_schema_extra"), *written)):
            self.has_written_rules |= callable(extra) or any(
                key in CONSTRAINTS and (key != "format" or extra[key] in CHECKED_FORMATS) for key in extra
            )
        shown = super().generate_inner(schema)
        if schema.get("type") in ("function-before", "function-wrap", "function-plain"):
            self.exposes_input |= shown.get("type") not in ("string", "integer", "number", "boolean")
        return shown

    def generator_schema(self, schema: Any) -> NoReturn:
        raise ValueError("Pydantic checks an Iterable or Generator field only while it is being used; make it a list")

    def get_default_value(self, schema: Any) -> Any:
        factory = schema.get("default_factory")
        return factory.value if isinstance(factory, SharedDefault) else super().get_default_value(schema)

    def encode_default(self, dft: Any) -> Any:
        try:
            return json.loads(json.dumps(super().encode_default(dft), allow_nan=False))
        except ValueError as error:
            raise PydanticSerializationError(str(error)) from error


class Validated(NamedTuple):
    """A value that fits its schema, as JSON values and as Python's types."""

    json: Any
    typed: Any


class Schema:
    """The shape of a tool's arguments or of a structured answer. Raises `ValueError` if it cannot be used."""

    def __init__(self, source: Any) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        self._pydantic_suffices = self._exposes_input = False
        if not isinstance(source, dict):
            self._adapter, generator = TypeAdapter(for_pydantic(source)), _Generator()
            self._adapter.rebuild()  # Says which name is missing, if the type is not fully defined.
            source = generator.generate(self._adapter.core_schema)
            self._pydantic_suffices, self._exposes_input = not generator.has_written_rules, generator.exposes_input
        self.title: str | None = source.get("title")
        self.strict: bool | None = None  # As an answer, False keeps it out of the provider's strict mode.
        self.json = tidy(source)
        if not self._pydantic_suffices:
            check_written(self.json)
        self.translations: dict[Any, Any] = {}  # This schema in each provider's dialect.

    def read(self, value: Any, *, nulls_mean_absent: bool = False) -> Validated:
        """Check `value`, and give it as JSON values and as Python's types. Raises `ValueError` naming the faults."""
        adapter = self._adapter
        coercion = Coercion(self.json, self._fits, nulls_mean_absent, drops_undeclared=adapter is not None)
        try:
            plain = typed = coercion.read(value, self.json)
            faults: list[tuple[Any, str]] = [((), fault) for fault in coercion.faults] if coercion.faults else []
            if adapter is not None and not faults:
                if coercion.repairs:
                    plain, typed = self._as_sent(adapter, with_scalars_of(value, plain), plain)
                else:
                    typed = self._typed(adapter, plain)
                if self._pydantic_suffices:
                    return Validated(plain, typed)
            if not coercion.proven and not faults:
                shown = plain if adapter is None else to_jsonable_python(plain, fallback=str)
                errors = islice(self._validator.iter_errors(shown), _FAULTS_SHOWN)
                faults = [(error.absolute_path, error.message) for error in errors]
        except ValidationError as error:
            faults = [(fault["loc"], fault["msg"]) for fault in error.errors()]
        except Exception as error:  # A user's validator can raise anything; other calls must not suffer.
            raise ValueError(f"checking them failed with {error!r}") from error
        if faults:
            told = (f"{'.'.join(map(str, at))}: {why:.300}".removeprefix(": ") for at, why in faults[:_FAULTS_SHOWN])
            raise ValueError("; ".join(told))
        return Validated(plain, typed)

    def describe_properties(self, descriptions: Mapping[str, str]) -> None:
        """Add a description to each property that has none of its own."""
        for name, field in self.json.get("properties", {}).items():
            if name in descriptions and isinstance(field, dict):
                field.setdefault("description", descriptions[name])

    def _as_sent(self, adapter: TypeAdapter[Any], sent: Any, converted: Any) -> tuple[Any, Any]:
        """Validators and strict types judge the scalars that were sent. Ours are kept only if they mean the same."""
        typed = self._typed(adapter, sent)

        def means_the_same(candidate: Any) -> bool:
            with suppress(Exception):
                other = self._typed(adapter, candidate)
                return _is_equal(typed, other) or _differs_by_chance(typed, other, self._typed(adapter, sent))
            return False

        return converted_where(means_the_same, sent, converted), typed

    def _typed(self, adapter: TypeAdapter[Any], value: Any) -> Any:
        try:
            return adapter.validator.validate_python(with_scalars_of(value, value) if self._exposes_input else value)
        except ValidationError as error:
            try:
                text = json.dumps(value)
            except TypeError:
                raise error from None
        return adapter.validate_json(text)  # A strict model takes a date or an enum as text only from JSON.

    @cached_property
    def _validator(self) -> Any:
        return validator_for(self.json)

    def _fits(self, value: Any, schema: Any) -> bool:
        return bool(self._validator.evolve(schema=schema).is_valid(value))


def _is_equal(first: Any, second: Any) -> bool:
    return bool(first == second) and repr(first) == repr(second)  # 1, 1.0 and True are equal.


def _differs_by_chance(typed: Any, other: Any, again: Any) -> bool:
    """Whether `other` differs from `typed` only where a second reading of it does, as with a generated default."""
    mine, theirs, later = map(_parts, (typed, other, again))
    if not mine or type(typed) is not type(other) or not mine.keys() == theirs.keys() == later.keys():
        return _is_equal(typed, other) or not _is_equal(typed, again)
    return all(_differs_by_chance(mine[key], theirs[key], later[key]) for key in mine)


def _parts(value: Any) -> dict[Any, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return dict(value) if isinstance(value, dict | BaseModel) else {}
