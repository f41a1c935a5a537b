"""The config of one call, and the keys that it may have."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from typing_extensions import TypedDict


class RunConfig(TypedDict, total=False):
    """The `config` of a call. It is a plain dict.

    Attributes:
        configurable: `thread_id`, `checkpoint_id`, and any values of your own for hooks and tools.
        recursion_limit: The most steps that a run may take.
        max_concurrency: How many inputs of a batch, or tools of a reply, run at once.
        request_id: Names this input, so that a thread takes it once however often it is delivered.
        run_key: Names a run of an agent inside a tool, so that it is found again after a resume.
        confirm_retries: Ask before running again a call that has raised.
        reserved_call_ids: Ids that a new tool call must not have.
        tags: For hooks and tools to read, as is `run_name`.
        metadata: For hooks and tools to read. A thread keeps it too, for `search_threads`.
    """

    configurable: Mapping[str, Any]
    recursion_limit: int | None
    max_concurrency: int | None
    request_id: str | int | UUID | None
    run_key: Any
    confirm_retries: bool
    reserved_call_ids: Collection[str]
    tags: list[str]
    metadata: Mapping[str, Any]
    run_name: str


# A variable that is set to `{"configurable": {...}}` without an annotation has the second type.
ConfigLike = RunConfig | Mapping[str, Mapping[str, Any]] | None

# The key under which an `AgentExecutor` passes a run's data to its own middleware.
EXECUTION_KEY = "toolcall_execution"
_KNOWN_KEYS = {*RunConfig.__annotations__, EXECUTION_KEY}


def warn_of_unknown_keys(config: Mapping[str, Any] | None) -> None:
    """Warn of each key that has a value but no effect, such as a misspelt limit or LangChain's `callbacks`."""
    if not config:
        return
    for key, value in config.items():
        if key in _KNOWN_KEYS or value is None:
            continue
        if key != "callbacks":
            advice = 'A thread_id, and any values of your own, go under "configurable".'
        elif value:
            advice = "Use middleware, or toolcall.tracing."
        else:
            continue
        warnings.warn(f"toolcall does nothing with the config key {key!r}. {advice}", stacklevel=2)
