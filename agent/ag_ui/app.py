"""The ASGI app: its settings, and the routes that they switch on."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from ag_ui import core
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route

from .. import Agent
from .calls.ledger import Ledgers
from .client_tools.declarations import ClientToolRules
from .errors import DescribeError
from .responses import handle_http_exception
from .routes.cancel import post_cancel
from .routes.fork import ForkRoute
from .routes.guard import Guard
from .routes.listing import ListRoute
from .routes.run import RunRoute
from .routes.service import Service
from .routes.thread import get_thread


def create_app(
    agent: Agent,
    *,
    authorize: Callable[[Request, str], Any],
    context: Callable[[Request, core.RunAgentInput], Any] | None = None,
    metadata: Callable[[Request, core.RunAgentInput], Any] | None = None,
    config: Mapping[str, Any] | None = None,
    describe_error: DescribeError | None = None,
    stream_calls: bool = False,
    stream_subagents: bool = False,
    report_usage: bool = False,
    client_tools: Collection[str] | bool = False,
    allow_cancel: bool = False,
    allow_fork: bool = False,
    read_only_tools: Collection[str] = (),
    list_threads: Callable[[Request], Any] | None = None,
    max_body_bytes: int = 16 << 20,
    max_body_values: int = 500_000,
    max_new_parts: int = 10_000,
    max_client_tools: int = 32,
    max_client_tool_bytes: int = 16 << 10,
) -> Starlette:
    """Return an ASGI app. `POST /` runs the agent for an AG-UI client, and `GET /threads/{id}` returns a thread.

    The callbacks may be sync or async. Those that take a request may raise Starlette's `HTTPException`.

    Args:
        agent: An agent with a checkpointer.
        authorize: `f(request, thread_id)` returns `True` if the caller may read and continue that thread.
        context: `f(request, run_input)` returns the run's `context`. Nothing in `run_input` can be trusted.
        metadata: `f(request, run_input)` returns more of the run's `config["metadata"]`, which its thread keeps.
        config: The config of every run, such as `{"recursion_limit": 20}`.
        describe_error: As for `astream_events`.
        stream_calls: Send a `toolcall:calls` custom event whenever the status of a call changes.
        stream_subagents: Send what sub-agents say and call.
        report_usage: Send the run's tokens and cost in its last event.
        client_tools: The names of the tools that a client may declare and run, or `True` for any.
        allow_cancel: Serve `POST /cancel`.
        allow_fork: Serve `POST /fork`, with which a client edits a message or regenerates an answer.
            A fork starts its thread limits afresh, as a new thread does.
        read_only_tools: The tools whose calls a fork may leave out without the user's word.
        list_threads: Serve `GET /threads`. `f(request)` returns `{"prefix": ...}`, `{"metadata": ...}` or both.
        max_body_bytes: A longer request is refused.
        max_body_values: So is one with more JSON values, counted in all its fields and at all levels.
        max_new_parts: So is one whose new messages have more texts and attachments in all.
        max_client_tools: So is one that declares more tools.
        max_client_tool_bytes: So is one with a tool whose description and schema are longer.
    """
    if agent.checkpointer is None:
        raise ValueError("create_app needs an agent that keeps threads, such as checkpointer=SqliteSaver(path).")
    if agent.interrupt_before or agent.interrupt_after:
        raise ValueError(
            "A repeated request would pass interrupt_before and interrupt_after. "
            "Use HumanInTheLoopMiddleware or interrupt(), whose answers name what they answer."
        )
    for name, callback in (("metadata", metadata), ("list_threads", list_threads)):
        if callback is not None and not callable(callback):
            raise TypeError(f"{name} must be a function of the request, not {callback!r:.80}.")

    service = Service(
        agent=agent,
        saver=agent.checkpointer,
        guard=Guard(authorize),
        ledgers=Ledgers(agent.checkpointer),
        context=context,
        # A request that is sent again continues the run, and must not repeat a call that raised after taking effect.
        config={"confirm_retries": True, **(config or {})},
        max_body_bytes=max_body_bytes,
        max_body_values=max_body_values,
    )
    rules = ClientToolRules(agent, client_tools, max_client_tools, max_client_tool_bytes) if client_tools else None
    run = RunRoute(
        service,
        describe_error=describe_error,
        max_new_parts=max_new_parts,
        metadata=metadata,
        client_tools=rules,
        stream_calls=stream_calls,
        stream_subagents=stream_subagents,
        report_usage=report_usage,
    )

    routes = [
        Route("/", run.post, methods=["POST"]),
        Route("/threads/{thread_id:path}", partial(get_thread, service)),
    ]
    if allow_cancel:
        routes.append(Route("/cancel", partial(post_cancel, service), methods=["POST"]))
    if allow_fork:
        routes.append(Route("/fork", ForkRoute(service, read_only_tools).post, methods=["POST"]))
    if list_threads is not None:
        routes.append(Route("/threads", ListRoute(service, list_threads).get))
    return Starlette(routes=routes, exception_handlers={HTTPException: handle_http_exception})
