"""Recognising the annotation of a parameter that gets the `ToolRuntime`."""

import ast
from types import UnionType
from typing import Annotated, Any, ForwardRef, Union, get_args, get_origin

from .runtime import ToolRuntime


def is_runtime(hint: Any, seen: tuple[Any, ...] = ()) -> bool:
    """Return whether `hint` mentions `ToolRuntime`, be it in a union, in `Annotated` or behind an alias."""
    origin = get_origin(hint) or hint
    if isinstance(origin, type) and issubclass(origin, ToolRuntime):
        return True

    inner_hints = list(get_args(hint))
    # An alias that is made with the `type` statement.
    if hasattr(origin, "__value__"):
        inner_hints.append(origin.__value__)

    unseen = [inner for inner in inner_hints if inner not in seen]
    return any(is_runtime(inner, (*seen, origin)) for inner in unseen)


def names_runtime(annotation: Any) -> bool:
    """Return whether an annotation that cannot be evaluated is `ToolRuntime`, or a union that has it."""
    origin = get_origin(annotation)
    if isinstance(annotation, ForwardRef):
        return names_runtime(annotation.__forward_arg__)
    if isinstance(annotation, str):
        return _spells_runtime(annotation)
    if origin is Annotated:
        return names_runtime(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return any(map(names_runtime, get_args(annotation)))
    return is_runtime(annotation)


def _spells_runtime(source: str) -> bool:
    def spells(node: ast.expr) -> bool:
        match node:
            case ast.Constant(value=str(quoted)):
                return _spells_runtime(quoted)
            case ast.BinOp(left=left, right=right):
                return spells(left) or spells(right)
            case ast.Subscript(value=generic, slice=inner):
                arguments = inner.elts if isinstance(inner, ast.Tuple) else [inner]
                if _last_name(generic) == "Annotated":
                    return spells(arguments[0])
                if _last_name(generic) in ("Optional", "Union"):
                    return any(map(spells, arguments))
                return spells(generic)
        return _last_name(node) == ToolRuntime.__name__

    return spells(ast.parse(source, mode="eval").body)


def _last_name(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]
