"""A tool's subclass that was written for LangChain, where it is a Pydantic model."""

from typing import Any

from pydantic import PrivateAttr
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

_PRIVATE_ATTRIBUTE = type(PrivateAttr())


def fill_field_defaults(tool: object) -> None:
    """Give `tool` the value of each attribute that its class declares with `Field` or `PrivateAttr`."""
    declared: dict[str, Any] = {}
    for cls in reversed(type(tool).__mro__):
        declared.update(vars(cls))

    for name, value in declared.items():
        if name == "model_post_init" or type(value).__name__ == "PydanticDescriptorProxy":
            raise TypeError(
                f"{type(tool).__name__}.{name} would never run, since a tool is not a Pydantic model. "
                "Do its work in __init__."
            )
        if name in vars(tool) or not isinstance(value, FieldInfo | _PRIVATE_ATTRIBUTE):
            continue
        factory: Any = value.default_factory
        if factory is not None:
            setattr(tool, name, factory())
        elif value.default is not PydanticUndefined:
            setattr(tool, name, value.get_default())
        elif isinstance(value, FieldInfo):
            raise TypeError(f"{type(tool).__name__} needs {name}=.")
