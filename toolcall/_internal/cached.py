"""A `cached_property` that is safe across a fork."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Takes no lock, as from Python 3.12. In 3.11 all instances share one, which a child could inherit held."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            # If two threads compute it at once, both get the value that was stored first.
            return vars(instance).setdefault(self.attrname, self.func(instance))
