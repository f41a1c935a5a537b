"""Wrappers that tests of several packages use."""

from toolcall import ToolMessage
from toolcall.agent.middleware import (
    wrap_tool_call,
)


def passing(decorator, kind, name, before=lambda: None, after=lambda: None):
    def sync(request, handler):
        before()
        try:
            return handler(request)
        finally:
            after()

    async def twin(request, handler):
        before()
        try:
            return await handler(request)
        finally:
            after()

    return decorator(name=name)(sync if kind == "def" else twin)


@wrap_tool_call
def stubborn(request, handler):
    for _ in range(3):
        try:
            if (result := handler(request)).status != "error":
                break
        except Exception as error:
            result = ToolMessage(repr(error), tool_call_id=request.tool_call["id"], status="error")
    return result
