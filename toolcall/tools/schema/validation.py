"""A Python type or a JSON Schema, as one thing that can be shown to a model and can check its answer."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from ..hints import for_pydantic
from .as_sent import keep_harmless_conversions, with_sent_scalars
from .coercion import Coercion
from .generation import SchemaGenerator
from .jsonschemas import check_written
from .tidying import tidy

_MAX_FAULTS_SHOWN = 10


class Validated(NamedTuple):
    """A value that fits its schema, as JSON values and as Python's types."""

    json: Any
    typed: Any


class _Fault(NamedTuple):
    """What is wrong with a value, and the keys and indexes that lead to the place."""

    path: Iterable[str | int]
    message: str


class Schema:
    """The shape of a tool's arguments or of a structured answer. Raises `ValueError` if it cannot be used.

    Attributes:
        json: The tidied JSON Schema.
        title: The title that it had before it was tidied.
        strict: For a structured answer, `False` keeps it out of the provider's strict mode.
        translations: A cache of this schema in each provider's dialect.
    """

    def __init__(self, source: Any) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        self._pydantic_suffices = False
        self._exposes_input = False
        if not isinstance(source, dict):
            self._adapter = TypeAdapter(for_pydantic(source))
            # If the type is not fully defined, this says which name is missing.
            self._adapter.rebuild()
            generator = SchemaGenerator()
            source = generator.generate(self._adapter.core_schema)
            self._pydantic_suffices = not generator.has_written_rules
            self._exposes_input = generator.exposes_input

        self.title: str | None = source.get("title")
        self.strict: bool | None = None
        self.translations: dict[Any, Any] = {}
        self.json = tidy(source)
        if not self._pydantic_suffices:
            check_written(self.json)

    def read(self, value: Any, *, nulls_mean_absent: bool = False) -> Validated:
        """Return `value` as JSON values and as Python's types. Raises `ValueError` naming the faults."""
        try:
            outcome = self._validate(value, nulls_mean_absent)
        except ValidationError as error:
            outcome = [_Fault(detail["loc"], detail["msg"]) for detail in error.errors()]
        except Exception as error:
            # A user's validator can raise anything, and the other calls of the reply must not suffer.
            raise ValueError(f"checking them failed with {error!r}") from error

        if isinstance(outcome, Validated):
            return outcome
        raise ValueError("; ".join(_describe(fault) for fault in outcome[:_MAX_FAULTS_SHOWN]))

    def describe_properties(self, descriptions: Mapping[str, str]) -> None:
        """Add a description to each property that has none of its own."""
        for name, field in self.json.get("properties", {}).items():
            if name in descriptions and isinstance(field, dict):
                field.setdefault("description", descriptions[name])

    def _validate(self, value: Any, nulls_mean_absent: bool) -> Validated | list[_Fault]:
        """Coerce `value`, then check it with Pydantic if there is a type, then with `jsonschema` if need be."""
        adapter = self._adapter
        coercion = Coercion(self.json, self._fits, nulls_mean_absent, drops_undeclared=adapter is not None)
        coerced = coercion.read(value, self.json)
        if coercion.faults:
            return [_Fault((), message) for message in coercion.faults]

        if adapter is None:
            validated = Validated(coerced, coerced)
        elif coercion.repair_count:
            validated = self._validate_as_sent(adapter, value, coerced)
        else:
            validated = Validated(coerced, self._to_typed(adapter, coerced))

        if self._pydantic_suffices or coercion.is_proven:
            return validated
        return self._json_schema_faults(validated.json) or validated

    def _validate_as_sent(self, adapter: TypeAdapter[Any], value: Any, coerced: Any) -> Validated:
        """Let Pydantic judge the scalars that were sent, and keep only the conversions that mean the same to it."""
        sent = with_sent_scalars(value, coerced)
        typed = self._to_typed(adapter, sent)
        plain = keep_harmless_conversions(sent, coerced, typed, partial(self._to_typed, adapter))
        return Validated(plain, typed)

    def _to_typed(self, adapter: TypeAdapter[Any], value: Any) -> Any:
        given = value
        if self._exposes_input:
            # This copies the lists and dicts, so that a validator cannot change the original.
            given = with_sent_scalars(value, value)

        try:
            return adapter.validator.validate_python(given)
        except ValidationError as error:
            try:
                text = json.dumps(value)
            except TypeError:
                raise error from None
        # A strict model takes a date or an enum as text only from JSON.
        return adapter.validate_json(text)

    def _json_schema_faults(self, value: Any) -> list[_Fault]:
        if self._adapter is not None:
            # A caller may have passed Python objects, which Pydantic accepts.
            value = to_jsonable_python(value, fallback=str)
        errors = islice(self._validator.iter_errors(value), _MAX_FAULTS_SHOWN)
        return [_Fault(error.absolute_path, error.message) for error in errors]

    @cached_property
    def _validator(self) -> Any:
        # It is imported here so that a program with only plain schemas never loads `jsonschema`.
        from .keywords import validator_for

        return validator_for(self.json)

    def _fits(self, value: Any, subschema: Any) -> bool:
        validator = self._validator.evolve(schema=subschema)
        return bool(validator.is_valid(value))


def _describe(fault: _Fault) -> str:
    location = ".".join(str(step) for step in fault.path)
    return f"{location}: {fault.message:.300}".removeprefix(": ")
