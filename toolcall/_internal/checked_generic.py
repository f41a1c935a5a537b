"""`CheckedGeneric[T]`: `Generic[T]` to a type checker, for a class that users' own generic classes extend.

With a real `Generic` base, `class Mine(Generic[T], Ours)` would have no method resolution order.
"""

from types import GenericAlias
from typing import TYPE_CHECKING

__all__ = ["CheckedGeneric"]

if TYPE_CHECKING:
    from typing import Generic as CheckedGeneric
else:

    class CheckedGeneric:
        def __class_getitem__(cls, parameters):
            # A subclass may have a real `Generic` further along its bases.
            if subscript := getattr(super(), "__class_getitem__", None):
                return subscript(parameters)
            return GenericAlias(cls, parameters)
