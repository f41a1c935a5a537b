"""Lets a caller decide what a schema's default factories return, before any validator has seen the values.

A factory takes no arguments, so what it makes cannot depend on the value that is being validated. Whatever does depend
on that is worked out by validators, which run as usual. A factory that takes the other fields is left alone.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pydantic import Secret, SecretBytes, SecretStr
from pydantic_core import SchemaValidator

from .core_schemas import NOT_SCHEMAS, is_node, nodes_in

_FIELD_LISTS = ("model-fields", "typed-dict", "dataclass-args")


class FactoryField(NamedTuple):
    """A field that has a default factory.

    Attributes:
        is_top_level: It is a field of the whole value, so that no item of a list can have it.
    """

    class_name: str
    name: str
    is_top_level: bool


class Generated(NamedTuple):
    """What a factory has made.

    Attributes:
        position: How many values had been made for this field before, as for the earlier items of a list.
    """

    field: FactoryField
    position: int
    value: Any


# Returns the value to use in place of a generated one.
ChooseDefault = Callable[[Generated], Any]


@dataclass
class _Validation:
    choose: ChooseDefault
    counts: Counter[FactoryField] = field(default_factory=Counter)


# Pydantic passes a factory no context of its own.
_validation: ContextVar[_Validation] = ContextVar("toolcall_validation")


@contextmanager
def choosing_defaults(choose: ChooseDefault) -> Iterator[None]:
    """Have `choose` decide the generated defaults of one validation by a `validator_with_choices`."""
    token = _validation.set(_Validation(choose))
    try:
        yield
    finally:
        _validation.reset(token)


def validator_with_choices(core_schema: Any) -> SchemaValidator | None:
    """Return a validator for use under `choosing_defaults`, or `None` if the schema has no factory."""
    if not any(map(_has_factory, nodes_in(core_schema))):
        return None
    # Otherwise Pydantic would use each model's own validator, with the original factories.
    return SchemaValidator(_rewrite(core_schema, "", is_top_level=True), _use_prebuilt=False)


def _rewrite(part: Any, class_name: str, is_top_level: bool) -> Any:
    """Return a copy of a part of a core schema, whose factories go through `_generate`."""
    if isinstance(part, list | tuple):
        return type(part)(_rewrite(item, class_name, is_top_level) for item in part)
    if not isinstance(part, dict):
        return part
    if not is_node(part):
        return {key: _rewrite(item, class_name, is_top_level) for key, item in part.items()}

    class_name = getattr(part.get("cls"), "__name__", class_name)
    rewritten = dict(part)
    for key, item in part.items():
        if key not in NOT_SCHEMAS:
            stays_on_top = is_top_level and key == "schema"
            rewritten[key] = _rewrite(item, class_name, stays_on_top)

    if part["type"] in _FIELD_LISTS:
        for name, field_node in _named_fields(rewritten):
            _reroute_factory(field_node["schema"], FactoryField(class_name, name, is_top_level))
    return rewritten


def _named_fields(field_list: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    fields = field_list["fields"]
    if isinstance(fields, list):
        fields = {field_node["name"]: field_node for field_node in fields}
    for name, field_node in fields.items():
        # The fields of an inferred schema are numbered, and have their parameters' names as aliases.
        alias = field_node.get("validation_alias")
        yield (alias if isinstance(alias, str) else name), field_node


def _reroute_factory(node: dict[str, Any], factory_field: FactoryField) -> None:
    # A secret's factory may return it as plain text, which must not leave the validation.
    if _has_factory(node) and not any(map(_is_secret, nodes_in(node))):
        node["default_factory"] = partial(_generate, factory_field, node["default_factory"])


def _has_factory(node: dict[str, Any]) -> bool:
    return "default_factory" in node and not node.get("default_factory_takes_data")


def _is_secret(node: dict[str, Any]) -> bool:
    cls = node.get("cls")
    return isinstance(cls, type) and issubclass(cls, Secret | SecretStr | SecretBytes)


def _generate(factory_field: FactoryField, factory: Callable[[], Any]) -> Any:
    validation = _validation.get()
    position = validation.counts[factory_field]
    validation.counts[factory_field] += 1
    return validation.choose(Generated(factory_field, position, factory()))
