"""The decorators that make a middleware from one function."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, overload

from .middleware import AgentMiddleware, Jump


class _FunctionMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, hook: str, function: Callable[..., Any], **settings: Any) -> None:
        if not callable(function):
            raise TypeError(f"@{hook} takes a function, and its settings by keyword; not {function!r:.80}.")
        setattr(self, hook, function)
        self.name = getattr(function, "__name__", hook)
        self.__doc__ = function.__doc__
        for setting, value in settings.items():
            if value is not None:
                setattr(self, setting, value)

    def __repr__(self) -> str:
        return f"<middleware {self.name}>"


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[..., Any], /) -> AgentMiddleware[Any, Any]: ...

    @overload
    def __call__(
        self,
        *,
        state_schema: Any = None,
        tools: Sequence[Any] | None = None,
        can_jump_to: Sequence[Jump] | None = None,
        name: str | None = None,
    ) -> Callable[[Callable[..., Any]], AgentMiddleware[Any, Any]]: ...


def _decorator(hook: str) -> _Decorator:
    allowed = {"state_schema", "tools", "name"}
    if hook.startswith(("before", "after")):
        allowed.add("can_jump_to")

    def decorate(function: Any = None, /, **settings: Any) -> Any:
        if unknown := settings.keys() - allowed:
            raise TypeError(f"@{hook} has no setting {min(unknown)!r}. It takes {', '.join(sorted(allowed))}.")
        if function is None:
            return partial(_FunctionMiddleware, hook, **settings)
        return _FunctionMiddleware(hook, function, **settings)

    decorate.__name__ = hook
    decorate.__qualname__ = hook
    decorate.__doc__ = f"Make middleware whose `{hook}` is the decorated function. Use it bare or with settings."
    return decorate


before_agent = _decorator("before_agent")
before_model = _decorator("before_model")
after_model = _decorator("after_model")
after_agent = _decorator("after_agent")
wrap_model_call = _decorator("wrap_model_call")
wrap_tool_call = _decorator("wrap_tool_call")
filter_logged = _decorator("filter_logged")
filter_message = _decorator("filter_message")
filter_stream = _decorator("filter_stream")
dynamic_prompt = _decorator("dynamic_prompt")
