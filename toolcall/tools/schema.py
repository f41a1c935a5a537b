"""A Python type or a JSON Schema, as one thing that can be shown to a model and can check its answer."""

import json
from functools import cached_property
from itertools import islice
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError

from .coercion import Coercion
from .hints import for_pydantic
from .jsonschemas import check_against_metaschema, tidy

_FAULTS_SHOWN = 10


class _Generator(GenerateJsonSchema):
    """Leaves out a default that JSON cannot hold, such as a sentinel or infinity."""

    ignored_warning_kinds = {*GenerateJsonSchema.ignored_warning_kinds, "non-serializable-default"}

    def encode_default(self, dft: Any) -> Any:
        try:
            return json.loads(json.dumps(super().encode_default(dft), allow_nan=False))
        except ValueError as error:
            raise PydanticSerializationError(str(error)) from error


class Schema:
    """The shape of a tool's arguments or of a structured answer. Raises `ValueError` if it cannot be used."""

    def __init__(self, source: Any) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        if not isinstance(source, dict):
            self._adapter = TypeAdapter(for_pydantic(source))
            source = self._adapter.json_schema(schema_generator=_Generator)
        self.title: str | None = source.get("title")
        self.strict: bool | None = None  # As an answer, False keeps it out of the provider's strict mode.
        self.json = tidy(source)
        if self._adapter is None:
            check_against_metaschema(self.json)
        self.translations: dict[Any, Any] = {}  # This schema in each provider's dialect.

    def read(self, value: Any, *, nulls_mean_absent: bool = False) -> tuple[Any, Any]:
        """Check `value`, and give it as JSON values and as Python's types. Raises `ValueError` naming the faults."""
        coercion = Coercion(self.json, self._fits, nulls_mean_absent)
        try:
            value = coercion.read(value, self.json)
            faults: list[tuple[Any, str]] = [((), f"{text!r} is not a finite number") for text in coercion.not_finite]
            if self._adapter is not None and not faults:
                return value, self._typed(self._adapter, value)
            if not coercion.proven and not faults:
                errors = islice(self._validator.iter_errors(value), _FAULTS_SHOWN)
                faults = [(error.absolute_path, error.message) for error in errors]
        except ValidationError as error:
            faults = [(fault["loc"], fault["msg"]) for fault in error.errors()[:_FAULTS_SHOWN]]
        except Exception as error:  # A user's validator can raise anything; other calls must not suffer.
            raise ValueError(f"checking them failed with {error!r}") from error
        if faults:
            raise ValueError(
                "; ".join(f"{'.'.join(map(str, at))}: {why:.300}".removeprefix(": ") for at, why in faults)
            )
        return value, value

    @staticmethod
    def _typed(adapter: TypeAdapter[Any], value: Any) -> Any:
        try:
            return adapter.validate_python(value)
        except ValidationError as error:
            try:
                text = json.dumps(value)
            except TypeError:
                raise error from None
        return adapter.validate_json(text)  # A strict model takes a date or an enum as text only from JSON.

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator, FormatChecker

        return Draft202012Validator(self.json, format_checker=FormatChecker())

    def _fits(self, value: Any, schema: Any) -> bool:
        return bool(self._validator.evolve(schema=schema).is_valid(value))
