"""What goes into the `wrap_model_call` hooks, and what may come out of them."""

from typing import Any

from toolcall import AIMessage
from toolcall._internal.json import JSON

from ..hooks.requests import ExtendedModelResponse, ModelRequest, ModelResponse
from ..hooks.runtime import Runtime
from ..threads.schema import detached
from .definition import Definition


def build_request(agent: Definition, values: JSON, runtime: Runtime[Any]) -> ModelRequest:
    """Return the request for the outermost wrapper. A wrapper may edit its lists without harm."""
    return ModelRequest(
        model=agent.model,
        messages=values["messages"].copy(),
        system_message=agent.system_message,
        tools=agent.tools.copy(),
        response_format=agent.response_format,
        state=detached(values),
        runtime=runtime,
    )


def as_response(result: Any, label: str) -> ModelResponse[Any]:
    """Return what the wrapper `label` returned as a `ModelResponse`, without any state update that came with it."""
    if isinstance(result, ExtendedModelResponse):
        if result.command is not None and result.command.goto:
            raise ValueError(f'{label} cannot jump. Return "jump_to" from after_model instead.')
        result = result.model_response
    if isinstance(result, AIMessage):
        return ModelResponse([result])
    if not isinstance(result, ModelResponse) or result.reply is None:
        raise TypeError(f"{label} returned {result!r:.80}. Return what handler(request) gives, or an AIMessage.")
    return result
