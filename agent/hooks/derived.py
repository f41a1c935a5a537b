"""Hooks that are short forms of the two wrappers, such as `dynamic_prompt` and LangChain's earlier names."""

import inspect
from collections.abc import Callable
from typing import Any

from toolcall import SystemMessage

from .bridge import Handler
from .calling import sync_or_async
from .requests import ModelRequest

Function = Callable[..., Any]
Expander = Callable[[Function, str], Function]
"""Takes a short form's definition and its label, and returns the wrapper that it stands for."""


def _dynamic_prompt(hook: Function, label: str) -> Function:
    parameters = inspect.signature(hook).parameters.values()
    required = [parameter for parameter in parameters if parameter.default is parameter.empty]
    takes_state_and_runtime = len(required) == 3

    @sync_or_async
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        runtime = request.runtime
        if takes_state_and_runtime:
            prompt = await runtime.call(hook, request, request.state, runtime)
        else:
            prompt = await runtime.call(hook, request)
        if not isinstance(prompt, str | SystemMessage):
            raise TypeError(f"{label} must return a string or a SystemMessage, not {prompt!r:.80}.")
        return await handler(request.override(system_message=prompt))

    return wrap


def _shorten_for_model(hook: Function, label: str) -> Function:
    @sync_or_async
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        messages = await request.runtime.call(hook, list(request.messages))
        if not isinstance(messages, list):
            raise TypeError(f"{label} must return a list of messages, not {messages!r:.80}.")
        return await handler(request.override(messages=messages))

    return wrap


def _modify_model_request(hook: Function, label: str) -> Function:
    @sync_or_async
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        changed = await request.runtime.call(hook, _editable_copy(request), request.state, request.runtime)
        return await handler(_require_request(changed, label))

    return wrap


def _retry_model_request(hook: Function, label: str) -> Function:
    @sync_or_async
    async def wrap(request: ModelRequest, handler: Handler) -> Any:
        runtime = request.runtime
        attempt = 0
        while True:
            attempt += 1
            try:
                return await handler(request)
            except Exception as error:
                changed = await runtime.call(hook, error, _editable_copy(request), request.state, runtime, attempt)
                if changed is None:
                    raise
                request = _require_request(changed, label)

    return wrap


def _on_tool_call(hook: Function, label: str) -> Function:
    if inspect.isgeneratorfunction(hook) or inspect.isasyncgenfunction(hook):
        raise TypeError(
            f"{label} is a generator, which is not supported. Write wrap_tool_call(self, request, handler), "
            "and call handler(request) where it yielded."
        )
    return hook


def _editable_copy(request: ModelRequest) -> ModelRequest:
    """These hooks edit the request in place, which must not change an outer wrapper's copy."""
    return request.override(
        messages=request.messages.copy(),
        tools=request.tools.copy(),
        model_settings=request.model_settings.copy(),
    )


def _require_request(value: Any, label: str) -> ModelRequest:
    if not isinstance(value, ModelRequest):
        raise TypeError(f"{label} must return the request, not {value!r:.80}.")
    return value


# The short forms of each wrapper, outermost first.
DERIVED: dict[str, dict[str, Expander]] = {
    "wrap_model_call": {
        "dynamic_prompt": _dynamic_prompt,
        "modify_model_request": _modify_model_request,
        "retry_model_request": _retry_model_request,
        "shorten_for_model": _shorten_for_model,
    },
    "wrap_tool_call": {"on_tool_call": _on_tool_call},
}
