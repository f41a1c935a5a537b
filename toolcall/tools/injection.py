"""The parameters of a tool that the run or the calling code fills in, and that the model never sees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, create_model
from pydantic.json_schema import SkipJsonSchema

from .._internal.json import JSON
from .compat_hints import (
    InjectedState,
    InjectedStore,
    InjectedToolArg,
    InjectedToolCallId,
    RunnableConfig,
    is_from_langchain,
)
from .runtime import ToolRuntime
from .runtime_hints import is_runtime

# There is no value for a parameter.
ABSENT: Any = object()


class Source(Enum):
    """Where a parameter's value comes from."""

    RUNTIME = auto()
    CONFIG = auto()
    CALL_ID = auto()
    STATE = auto()
    STORE = auto()
    CALLER = auto()


# A subclass comes before its base.
_MARKERS = {
    InjectedToolCallId: Source.CALL_ID,
    InjectedState: Source.STATE,
    InjectedStore: Source.STORE,
    InjectedToolArg: Source.CALLER,
}
_ADVICE = {
    Source.RUNTIME: "This tool takes a ToolRuntime. Run it in an agent, or pass runtime=ToolRuntime(...).",
    Source.CALL_ID: "This tool takes its call's id as {name!r}. Invoke it with a whole tool call.",
    Source.STATE: "This tool takes {name!r} from the state, which does not have it. Is it in the state_schema?",
    Source.STORE: "This tool takes the store as {name!r}. Run it in an agent that has store=.",
    Source.CALLER: "This tool needs {name!r}, which no model supplies. Add it to the call's args, in wrap_tool_call.",
}


@dataclass(frozen=True)
class Supplied:
    """What the caller of a tool passes beside the model's arguments and the runtime.

    Attributes:
        arguments: Arguments that are known to come from code. Only those of injected parameters are read.
    """

    arguments: Mapping[str, Any] = field(default_factory=dict)
    call_id: str | None = None
    config: Mapping[str, Any] | None = None


NOTHING_SUPPLIED = Supplied()


@dataclass(frozen=True)
class Injection:
    """How one parameter is filled in."""

    source: Source
    state_key: str | None = None

    def value(self, name: str, runtime: ToolRuntime[Any, Any] | None, supplied: Supplied) -> Any:
        """Return the value of the parameter `name`, or `ABSENT`."""
        match self.source:
            case Source.RUNTIME:
                return ABSENT if runtime is None else runtime
            case Source.CONFIG:
                return _config(runtime, supplied)
            case Source.CALL_ID:
                return supplied.call_id or (runtime and runtime.tool_call_id) or ABSENT
            case Source.STATE if runtime is not None and self.state_key is not None:
                return runtime.state.get(self.state_key, ABSENT)
            case Source.STATE if runtime is not None:
                return runtime.state
            case Source.STORE if runtime is not None:
                return ABSENT if runtime.store is None else runtime.store
        return supplied.arguments.get(name, ABSENT)

    def advice(self, name: str) -> str:
        """Return what to do about a required parameter that has no value."""
        return _ADVICE[self.source].format(name=name)


def _config(runtime: ToolRuntime[Any, Any] | None, supplied: Supplied) -> JSON:
    config: JSON = {"configurable": {}}
    if runtime is not None:
        config.update(runtime.config)
    config.update(supplied.config or {})
    return config


def injection_for(hint: Any) -> Injection | None:
    """Return how a parameter with this type hint is filled in, or `None` if the model supplies it."""
    if is_runtime(hint):
        return Injection(Source.RUNTIME)
    for part in _parts(hint):
        cls = get_origin(part) or part
        if not isinstance(cls, type):
            cls = type(part)
        if is_from_langchain(cls, "ToolRuntime"):
            return Injection(Source.RUNTIME)
        if cls is RunnableConfig or is_from_langchain(cls, "RunnableConfig"):
            return Injection(Source.CONFIG)
        for marker, source in _MARKERS.items():
            if marker in cls.__mro__ or is_from_langchain(cls, marker.__name__):
                return Injection(source, getattr(part, "field", None))
    return None


def _parts(hint: Any) -> Iterator[Any]:
    """Yield the types and the marks that `Annotated` and unions put together in `hint`."""
    if get_origin(hint) not in (Annotated, Union, UnionType):
        yield hint
        return
    for argument in get_args(hint):
        yield from _parts(argument)


def injected_fields(args_schema: Any) -> dict[str, Injection]:
    """Return the fields of a Pydantic class that are marked as injected."""
    found = {}
    for name, info in getattr(args_schema, "model_fields", {}).items():
        if injection := injection_for(info.rebuild_annotation()):
            found[name] = injection
    return found


def without_fields(model: type[BaseModel], names: list[str]) -> type[BaseModel]:
    """Return a subclass of `model` that neither shows nor requires these fields, and keeps its validators."""
    hidden: dict[str, Any] = dict.fromkeys(names, (SkipJsonSchema[Any], None))  # type: ignore[misc]
    return create_model(model.__name__, __base__=model, __doc__=model.__doc__, **hidden)
