"""Wrappers that tests of several packages use."""

from toolcall import ToolMessage
from toolcall.agent.middleware import (
    wrap_tool_call,
)


def passing(decorator, kind, name, before=lambda: None, after=lambda: None):
    """A wrapper that changes nothing, as a `def` or an `async def`."""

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

    wrapper = sync if kind == "def" else twin
    return decorator(name=name)(wrapper)


@wrap_tool_call
def stubborn(request, handler):
    """Tries a call up to three times, whatever goes wrong."""
    for _ in range(3):
        try:
            result = handler(request)
            if result.status != "error":
                break
        except Exception as error:
            result = ToolMessage(repr(error), tool_call_id=request.tool_call["id"], status="error")
    return result


def with_args(request, **args):
    call = request.tool_call
    return request.override(tool_call=call | {"args": call["args"] | args})


def setting(stage="wrap", **args):
    """A wrapper that sets these arguments of every call."""
    wrapper = wrap_tool_call(name="setting")(lambda request, handler: handler(with_args(request, **args)))
    wrapper.tool_stage = stage
    return wrapper


@wrap_tool_call
def apologising(request, handler):
    """Turns an exception into an error result."""
    try:
        return handler(request)
    except Exception:
        return ToolMessage("Sorry.", tool_call_id=request.tool_call["id"], status="error")


def falling_back_to(backup):
    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool=backup))

    return fall_back
