"""Keys that a schema does not have: which they are, and whether they are left out or refused."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import Any, Literal

from ..._internal.json import JSON
from .jsonschemas import Path, target
from .patterns import matcher

# What becomes of an unknown key. "keep" leaves it to the schema, and "ignore" takes it out of the JSON.
UnknownKeys = Literal["keep", "ignore", "refuse", "refuse_if_any_unset"]

# Each name that is tried by itself costs a validation of the whole value.
_MAX_NAMES_TRIED = 100
_MAX_NAMES_SUGGESTED = 10


def is_closed(schema: JSON) -> bool:
    """Return whether an object's `schema` lists its properties, and says nothing of any others."""
    return "properties" in schema and "additionalProperties" not in schema and "unevaluatedProperties" not in schema


def is_declared(root: JSON, path: Path) -> bool:
    """Return whether any part of `root` provides for the key at `path`, in whichever branch."""
    schemas: list[Any] = [root]
    for step in path:
        children = []
        for part in parts(root, schemas):
            children += _children(part, step)
        schemas = children
    return bool(schemas)


def parts(root: JSON, schemas: list[Any]) -> Iterator[JSON]:
    """Yield `schemas`, and every subschema that may apply to the same value, once each."""
    pending = list(schemas)
    seen = set()
    while pending:
        schema = pending.pop()
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield schema

        if "$ref" in schema:
            pending.append(target(root, schema["$ref"]))
        for keyword in ("allOf", "anyOf", "oneOf"):
            pending += schema.get(keyword, ())
        for keyword in ("if", "then", "else"):
            pending.append(schema.get(keyword))
        pending += schema.get("dependentSchemas", {}).values()


def _children(schema: JSON, step: str | int) -> list[Any]:
    """Return the subschemas that `schema` itself has for one key or index."""
    if isinstance(step, int):
        return [*schema.get("prefixItems", ())[step : step + 1], schema.get("items", True)]
    if step in schema.get("properties", ()):
        return [schema["properties"][step]]
    if step in schema.get("required", ()):
        return [True]

    patterns = schema.get("patternProperties", {})
    children = [subschema for pattern, subschema in patterns.items() if matcher(pattern)(step)]
    for keyword in ("additionalProperties", "unevaluatedProperties"):
        if schema.get(keyword, False) is not False:
            children.append(schema[keyword])
    return children


def unused(value: Any, paths: list[Path], means_the_same: Callable[[Any], bool]) -> list[Path]:
    """Return those `paths` that make no difference to what `value` means.

    A Python type may read keys that its JSON Schema does not show, through an alias or a validator.
    """

    def are_unused(tried: list[Path]) -> bool:
        # Leaving a key out is not enough to tell, since its value may equal the default.
        return means_the_same(without(value, tried)) and means_the_same(_edited(value, tried, _spoil))

    if not paths or are_unused(paths):
        return paths

    by_name = defaultdict(list)
    for path in paths:
        by_name[path[-1]].append(path)
    if len(by_name) > _MAX_NAMES_TRIED:
        raise ValueError(f"there are {len(by_name)} names that the schema does not have")

    found: list[Path] = []
    for group in by_name.values():
        if are_unused(found + group):
            found += group
    return found


def without(value: Any, paths: Iterable[Path]) -> Any:
    """Return `value` without the keys at `paths`. It is not changed."""
    return _edited(value, paths, dict.pop)


def _spoil(fields: JSON, key: str) -> None:
    """Give `key` a value that no field is likely to accept, or to have as its default."""
    fields[key] = [{"": [None]}]


def _edited(value: Any, paths: Iterable[Path], edit: Callable[[Any, Any], object]) -> Any:
    """Return a copy of `value`, in which `edit` has been called with the object and the key at each of `paths`."""
    if not isinstance(value, dict | list):
        # It is JSON in a string, which the type parses for itself.
        return value

    keys = set()
    deeper: dict[Any, list[Path]] = defaultdict(list)
    for path in paths:
        if len(path) == 1:
            keys.add(path[0])
        else:
            deeper[path[0]].append(path[1:])

    edited: Any = value.copy()
    for step, inner_paths in deeper.items():
        edited[step] = _edited(value[step], inner_paths, edit)
    for key in keys:
        edit(edited, key)
    return edited


def advice(name: str, unset: Collection[str]) -> str:
    """Return what to say about the unknown key `name`, given the parameters that have no value."""
    if not unset:
        return "there is no such parameter, so leave it out"

    by_spelling = {_plain(parameter): parameter for parameter in sorted(unset)}
    likely = [by_spelling[match] for match in get_close_matches(_plain(name), by_spelling, n=1)]
    candidates = likely or sorted(unset)[:_MAX_NAMES_SUGGESTED]
    listed = " or ".join(repr(candidate) for candidate in candidates)
    return f"there is no such parameter. Did you mean {listed}? If not, leave it out"


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
