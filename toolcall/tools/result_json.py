"""Writing what a tool returns as JSON: in full, and the same in every process.

Arrays and tables are known by their methods, so that NumPy, pandas and their like are never imported.
"""

import dataclasses
import json
from collections.abc import Mapping, MappingView, Set
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_SCALAR_TYPES = (str, int, float, bool, type(None))
# What pandas has in place of a missing value.
_MISSING_TYPE_NAMES = ("NAType", "NaTType")
# The methods that return plain values: of a Polars table, of Arrow's tables and scalars, and of any array or column.
_EXPORT_METHODS = ("to_dicts", "to_pylist", "as_py", "tolist", "to_list")


def to_json_values(value: Any) -> Any:
    """Return `value` as JSON values. An object of an unknown kind becomes its `str`."""
    if type(value) in _SCALAR_TYPES:
        return value
    if type(value).__name__ in _MISSING_TYPE_NAMES:
        return None
    if isinstance(value, Mapping):
        return {_key_text(key): to_json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple | MappingView):
        return [to_json_values(item) for item in value]  # type: ignore[union-attr]
    if isinstance(value, set | frozenset):
        return _in_stable_order(value, [to_json_values(item) for item in value])

    written = _by_pydantic(value)
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        return _without_artifacts(_with_stable_sets(value, written))
    return written


def _without_artifacts(written: Any) -> Any:
    """Return a written object without the artifact of any `ToolMessage` in it, since a model must never see one."""
    if isinstance(written, list):
        return [_without_artifacts(item) for item in written]
    if not isinstance(written, dict):
        return written
    kept = {key: _without_artifacts(item) for key, item in written.items()}
    if kept.keys() >= {"content", "tool_call_id", "artifact"}:
        kept["artifact"] = None
    return kept


def _key_text(key: Any) -> str:
    if type(key) is str:
        return key
    if type(key).__name__ in _MISSING_TYPE_NAMES:
        return str(key)
    (text,) = _by_pydantic({key: None})
    return str(text)


def _by_pydantic(value: Any) -> Any:
    return to_jsonable_python(value, fallback=_unknown_to_pydantic, bytes_mode="base64")


def _unknown_to_pydantic(value: Any) -> Any:
    kind = type(value)
    if kind.__name__ in _MISSING_TYPE_NAMES or isinstance(value, Mapping | MappingView):
        return to_json_values(value)
    if hasattr(kind, "notna"):
        return to_json_values(_from_pandas(value))
    if hasattr(kind, "__array_interface__") and hasattr(kind, "dtype"):
        return to_json_values(_from_numpy(value))
    for method in _EXPORT_METHODS:
        if hasattr(kind, method):
            return to_json_values(getattr(value, method)())
    # The `str` of an array or a table leaves out all but its ends, which is why this comes last.
    return str(value)


def _from_numpy(array: Any) -> Any:
    dtype = array.dtype
    if dtype.names and array.ndim:
        return list(array)
    if dtype.names:
        return {name: array[name] for name in dtype.names}

    if dtype.kind in "Mm":
        # `tolist` would give some times as bare counts of nanoseconds.
        array = array.astype(str)
    elif dtype.kind == "f" and dtype.itemsize != 8:
        # By way of its digits, so that a 32-bit 19.99 does not become 19.989999771118164.
        array = array.astype(str).astype(float)
    return array.tolist()


def _from_pandas(data: Any) -> Any:
    """Return a table as a list of rows, and a column as a list or, if it has labels, by label."""
    if not hasattr(data, "index"):
        return _cells(data)
    only_counts_rows = data.index.dtype.kind == "i" and list(data.index) == list(range(len(data)))
    has_labels = data.index.name is not None or not only_counts_rows

    if data.ndim == 1 and not has_labels:
        return _cells(data)
    if data.ndim == 1 and data.index.is_unique:
        return dict(zip(data.index, _cells(data), strict=True))

    if has_labels:
        data = data.reset_index(allow_duplicates=True)
    names = list(data.columns)
    columns = [_cells(column) for _, column in data.items()]
    rows = list(zip(*columns, strict=True))
    if not data.columns.is_unique:
        return {"columns": names, "data": rows}
    return [dict(zip(names, row, strict=True)) for row in rows]


def _cells(column: Any) -> list[Any]:
    cells = column.to_numpy() if column.dtype.kind == "f" else column
    return [cell if is_present else None for cell, is_present in zip(cells, column.notna(), strict=True)]


def _in_stable_order(members: Set[Any], written: list[Any]) -> list[Any]:
    """Sort a set's members, whose order would vary between processes and so spoil a recording."""
    # Numbers hash alike in every process, and recordings hold them in that order.
    if all(isinstance(member, int | float) for member in members):
        return written
    if all(isinstance(item, str) for item in written):
        return sorted(written)
    return sorted(written, key=json.dumps)


def _with_stable_sets(value: Any, written: Any) -> Any:
    """Return `written`, which Pydantic made of `value`, with each set in a stable order."""
    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True, warnings=False)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    # A serializer may have given it another shape.
    if isinstance(value, dict) and isinstance(written, dict) and len(value) == len(written):
        return dict(zip(written, map(_with_stable_sets, value.values(), written.values()), strict=True))
    if isinstance(value, list | tuple | set | frozenset) and isinstance(written, list) and len(value) == len(written):
        if isinstance(value, set | frozenset):
            return _in_stable_order(value, written)
        return list(map(_with_stable_sets, value, written))
    return written
