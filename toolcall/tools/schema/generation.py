"""Generating the JSON Schema of a Python type."""

import json
from typing import Any, NoReturn

from pydantic import WithJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError

from ..._internal.json import JSON
from ..hints import SharedDefault
from .core_schemas import aliases_of
from .formats import CHECKED_FORMATS
from .jsonschemas import CONSTRAINTS
from .nulls import is_empty

_VALIDATORS_OF_RAW_INPUT = ("function-before", "function-wrap", "function-plain")
_SCALAR_TYPES = ("string", "integer", "number", "boolean")


class SchemaGenerator(GenerateJsonSchema):
    """Pydantic's generator, which also notes what validation must do beyond calling Pydantic.

    A default that JSON cannot hold, such as a sentinel or infinity, is left out.

    Attributes:
        has_written_rules: The type adds constraints to its JSON Schema by hand, which Pydantic does not enforce.
        exposes_input: A user's validator is handed a list or dict of the input itself, and may change it.
        has_own_parsers: A user's validator sees some value before Pydantic converts it.
        aliases: For each name of a field that has several, all of them.
        names_with_defaults: The names of the fields whose default is not empty, whether or not the schema shows it.
    """

    ignored_warning_kinds = {*GenerateJsonSchema.ignored_warning_kinds, "non-serializable-default"}
    has_written_rules = False
    exposes_input = False
    has_own_parsers = False

    def __init__(self) -> None:
        super().__init__()
        self.aliases: dict[str, list[str]] = {}
        self.names_with_defaults: set[str] = set()

    def generate_inner(self, schema: Any) -> JSON:
        """Generate the JSON Schema of one part of the type."""
        if any(_may_constrain(addition) for addition in _written_additions(schema)):
            self.has_written_rules = True

        generated = super().generate_inner(schema)
        if schema.get("type") in _VALIDATORS_OF_RAW_INPUT:
            self.has_own_parsers = True
            if generated.get("type") not in _SCALAR_TYPES:
                self.exposes_input = True

        for own_name, field in _fields_of(schema).items():
            names = [own_name, *aliases_of(field)]
            if field.get("validation_alias") is not None:
                for name in names:
                    self.aliases.setdefault(name, []).extend(names)
            if _has_default_with_content(field["schema"]):
                self.names_with_defaults.update(names)
        return generated

    def generator_schema(self, schema: Any) -> NoReturn:
        """Refuse a field that would be validated only after the tool has started."""
        raise ValueError("Pydantic checks an Iterable or Generator field only while it is being used; make it a list")

    def get_default_value(self, schema: Any) -> Any:
        """Return a field's default, including one that is wrapped in a `SharedDefault`."""
        factory = schema.get("default_factory")
        if isinstance(factory, SharedDefault):
            return factory.value
        return super().get_default_value(schema)

    def encode_default(self, dft: Any) -> Any:
        """Return a default as strict JSON, or raise the error that makes Pydantic leave it out."""
        try:
            encoded = super().encode_default(dft)
            return json.loads(json.dumps(encoded, allow_nan=False))
        except ValueError as error:
            raise PydanticSerializationError(str(error)) from error


def _fields_of(core_schema: Any) -> dict[str, Any]:
    """Return the fields of a model, dataclass or `TypedDict` by name."""
    match core_schema.get("type"):
        case "model-fields" | "typed-dict":
            return dict(core_schema["fields"])
        case "dataclass-args":
            return {field["name"]: field for field in core_schema["fields"]}
    return {}


def _has_default_with_content(core_schema: Any) -> bool:
    if core_schema.get("type") != "default":
        return False
    factory = core_schema.get("default_factory")
    if factory is None:
        return not is_empty(core_schema.get("default"))
    if isinstance(factory, SharedDefault):
        return not is_empty(factory.value)
    return factory not in (list, dict, set, frozenset, tuple, str)


def _written_additions(core_schema: Any) -> list[Any]:
    """Return the dicts and functions that were given as `json_schema_extra` or in `WithJsonSchema`."""
    metadata = core_schema.get("metadata") or {}
    cls = core_schema.get("cls")
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})

    additions = [metadata.get("pydantic_js_extra"), config.get("json_schema_extra")]
    for hook in metadata.get("pydantic_js_annotation_functions", ()):
        annotation = getattr(hook, "__self__", None)
        if isinstance(annotation, WithJsonSchema):
            additions.append(annotation.json_schema)
    return [addition for addition in additions if addition]


def _may_constrain(addition: Any) -> bool:
    if callable(addition):
        return True
    constraints = CONSTRAINTS.intersection(addition)
    if constraints == {"format"}:
        return addition["format"] in CHECKED_FORMATS
    return bool(constraints)
