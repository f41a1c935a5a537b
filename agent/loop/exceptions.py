"""An exception's class as the log names it, and a stand-in for an exception that was raised before a pause."""

from toolcall import ProviderError


def class_name(error_class: type[BaseException]) -> str:
    """Return the name that a class is logged under."""
    return f"{error_class.__module__}.{error_class.__qualname__}"


def stand_in_for(logged_name: str, tool_name: str) -> Exception | None:
    """Return an exception of the logged class, so that the same `except` catches it. Nothing is imported."""
    unvisited: list[type[Exception]] = [Exception]
    while unvisited:
        error_class = unvisited.pop()
        if class_name(error_class) == logged_name and not issubclass(error_class, BaseExceptionGroup):
            # Its own constructor may need arguments that are not stored.
            error = error_class.__new__(error_class)
            if isinstance(error, ProviderError):
                ProviderError.__init__(error)  # Retrying middleware and fallbacks read its attributes.
            error.args = (f"{tool_name} raised this before the run paused. It has not been run again.",)
            return error
        unvisited += type.__subclasses__(error_class)
    return None
