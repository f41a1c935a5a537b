"""Stops LangChain from running a tool of its own where an agent would have to review or log the call.

LangChain tells its callback handlers before it runs a tool. A handler can raise, but it cannot supply a result, so the
call is refused where a toolcall tool's would be taken over.
"""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

# Takes a tool's name, its arguments and the call's id, and raises if the tool may not run.
Check = Callable[[str, Any, str | None], None]


def watch_langchain_tools(check: Check) -> None:
    """Have `check` see every tool that LangChain starts from now on. A program without LangChain does not import it."""
    if "langchain_core.tools" in sys.modules:
        _register(check)


@cache
def _register(check: Check) -> None:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.tracers.context import register_configure_hook

    class ToolGuard(BaseCallbackHandler):
        raise_error = True
        run_inline = True
        ignore_chain = True
        ignore_chat_model = True
        ignore_llm = True

        def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
            check(serialized["name"], details.get("inputs"), details.get("tool_call_id"))

    # As the default, the handler is also found on a thread that has no context.
    handler = ToolGuard()
    register_configure_hook(ContextVar("toolcall_tool_guard", default=handler), inheritable=False)
