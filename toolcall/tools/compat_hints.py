"""LangChain's annotations for a parameter that the model does not supply, and how to know LangChain's own classes."""

from dataclasses import dataclass

from .._internal.config import RunConfig

RunnableConfig = RunConfig
"""A tool's parameter of this type gets the call's config."""

_PACKAGES = ("langchain_core", "langchain", "langgraph")


@dataclass(frozen=True)
class InjectedToolArg:
    """In `Annotated[T, InjectedToolArg]`: your code adds this argument to the call, and the model never can."""


class InjectedToolCallId(InjectedToolArg):
    """In `Annotated[str, InjectedToolCallId]`: the parameter gets the id of the call."""


class InjectedStore(InjectedToolArg):
    """In `Annotated[T, InjectedStore]`: the parameter gets the agent's store."""


@dataclass(frozen=True)
class InjectedState(InjectedToolArg):
    """In `Annotated[T, InjectedState]`: the parameter gets the agent's state, or the value of its key `field`."""

    field: str | None = None


def is_from_langchain(cls: object, name: str) -> bool:
    """Return whether `cls` is LangChain's class of this name, or a subclass. LangChain is never imported."""
    for base in getattr(cls, "__mro__", ()):
        if base.__name__ == name and base.__module__.partition(".")[0] in _PACKAGES:
            return True
    return False
