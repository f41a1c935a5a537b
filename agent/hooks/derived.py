"""Hooks that are thin spellings of the two wrappers: `dynamic_prompt`, and LangChain's earlier names."""

import inspect
from collections.abc import Callable
from typing import Any

from toolcall import SystemMessage

from .bridge import Handler
from .middleware import inline
from .requests import ModelRequest

Hook = Callable[..., Any]


def _dynamic_prompt(hook: Hook, label: str) -> Hook:
    needed = [p for p in inspect.signature(hook).parameters.values() if p.default is p.empty]

    @inline
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        earlier_form = (request.state, request.runtime) if len(needed) == 3 else ()
        prompt = await request.runtime.call(hook, request, *earlier_form)
        if not isinstance(prompt, str | SystemMessage):
            raise TypeError(f"{label} must return a string or a SystemMessage, not {prompt!r:.80}.")
        return await handler(request.override(system_message=prompt))

    return wrap


def _modify_model_request(hook: Hook, label: str) -> Hook:
    @inline
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        changed = await request.runtime.call(hook, _scratch(request), request.state, request.runtime)
        return await handler(_request(changed, label))

    return wrap


def _retry_model_request(hook: Hook, label: str) -> Hook:
    @inline
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        runtime, attempt = request.runtime, 0
        while True:
            attempt += 1
            try:
                return await handler(request)
            except Exception as error:
                changed = await runtime.call(hook, error, _scratch(request), request.state, runtime, attempt)
                if changed is None:
                    raise
                request = _request(changed, label)

    return wrap


def _on_tool_call(hook: Hook, label: str) -> Hook:
    if inspect.isgeneratorfunction(hook) or inspect.isasyncgenfunction(hook):
        raise TypeError(
            f"{label} is a generator, which is not supported. Write wrap_tool_call(self, request, handler), "
            "and call handler(request) where it yielded."
        )
    return hook


def _scratch(request: ModelRequest) -> ModelRequest:
    """These hooks edit the request in place, which must not reach an outer wrapper's copy."""
    copies = {name: getattr(request, name).copy() for name in ("messages", "tools", "model_settings")}
    return request.override(**copies)


def _request(value: Any, label: str) -> ModelRequest:
    if not isinstance(value, ModelRequest):
        raise TypeError(f"{label} must return the request, not {value!r:.80}.")
    return value


# For each wrapper, outermost first.
DERIVED: dict[str, dict[str, Callable[[Hook, str], Hook]]] = {
    "wrap_model_call": {
        "dynamic_prompt": _dynamic_prompt,
        "modify_model_request": _modify_model_request,
        "retry_model_request": _retry_model_request,
    },
    "wrap_tool_call": {"on_tool_call": _on_tool_call},
}
