"""Checking the tools that a request declares."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

from ag_ui import core
from starlette.exceptions import HTTPException

from toolcall import ToolMessage

from ... import Agent
from .middleware import ClientTool
from .names import ServerNames, spellings_of

_NAME = re.compile("[A-Za-z_][A-Za-z0-9_-]{0,63}")


class ClientToolRules:
    """Which tools an app takes from its clients.

    Args:
        allowed: Their names, or `True` for any that the server does not use.
    """

    def __init__(self, agent: Agent, allowed: Collection[str] | bool, max_count: int, max_bytes: int) -> None:
        if isinstance(allowed, str) or not isinstance(allowed, Collection | bool):
            raise TypeError(f'client_tools is True, or a list of names such as ["confirm"]; not {allowed!r:.80}.')
        self._allowed = None if isinstance(allowed, bool) else frozenset(allowed)
        self._max_count = max_count
        self._max_bytes = max_bytes
        self._server_names = ServerNames(agent.tools, agent.response_format, agent.model)
        for name in self._allowed or ():
            self._check_name(name)

    def tools_for(self, declared: Sequence[core.Tool], results: Mapping[str, ToolMessage]) -> list[ClientTool]:
        """Return the tools that a request declares. Raises `ValueError`, or `HTTPException` past a limit."""
        if len(declared) > self._max_count:
            raise HTTPException(413, f"The request declares more than {self._max_count:,} tools.")
        taken: set[str] = set()
        for tool in declared:
            self._check_name(tool.name)
            if not taken.isdisjoint(spellings_of(tool.name)):
                raise ValueError(f"Two tools are named {tool.name!r}.")
            taken |= spellings_of(tool.name)
        return [self._as_tool(tool, results) for tool in declared]

    def _check_name(self, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise ValueError(f"A tool's name is up to 64 letters, digits, _ and -; not {name!r:.80}.")
        is_allowed = self._allowed is None or name in self._allowed
        if not is_allowed or name in self._server_names:
            raise ValueError(
                f"A client's tool may not be named {name!r}. The server uses that name, or has not allowed it."
            )

    def _as_tool(self, declared: core.Tool, results: Mapping[str, ToolMessage]) -> ClientTool:
        schema = declared.parameters or {}
        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise ValueError(f"The parameters of {declared.name} must be the JSON Schema of an object.")
        try:
            text = json.dumps([declared.description, schema], allow_nan=False, ensure_ascii=False)
        except ValueError:
            raise ValueError(f"The parameters of {declared.name} have a number that is not finite.") from None
        if len(text.encode()) > self._max_bytes:
            raise HTTPException(413, f"The tool {declared.name} is longer than {self._max_bytes:,} bytes.")

        tool = ClientTool(
            results, name=declared.name, description=declared.description, args_schema={"type": "object", **schema}
        )
        _ = tool.parameters  # A bad schema fails now, before the thread has taken the request.
        return tool
