"""Ask one question of four providers, from fixtures; or with --model, of a live model."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from importlib.resources import files
from itertools import zip_longest
from pathlib import Path
from typing import Any

from toolcall import AIMessage, AIMessageChunk, BaseChatModel, ToolMessage, init_chat_model, tool
from toolcall.wire.registry import providers, split_model_string

from ._io import BadInput, as_bad_input, call_text, reply_lines, say, say_lines, width, wrapped

QUESTION = "What is 3 * 12? Also, what is 11 + 49?"
# The model string that each fixture answers. The first five are one for each wire.
WIRES = {
    "openai": "openai:gpt-4.1",
    "openai-chat": "openai-chat:gpt-4.1",
    "anthropic": "anthropic:claude-sonnet-4-5",
    "mistral": "mistral:mistral-large-latest",
    "cohere": "cohere:command-a-03-2025",
}
FIXTURES = {**WIRES, "stream": WIRES["anthropic"], "invalid": WIRES["openai-chat"], "agent": WIRES["mistral"]}
ABOUT = (
    "The replies below are fixtures, not the providers' own traffic. They were scripted, written in each provider's "
    "format by toolcall's FakeProvider, and are played back at the transport. The request builders, the parsers, the "
    "tools and the agent really run. No key or network is used."
)


@tool
def multiply(a: int, b: int) -> int:
    """Multiply two integers."""
    return a * b


@tool
def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


TOOLS = [multiply, add]


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("--model", metavar="M", help="a live model to ask, such as anthropic:claude-sonnet-4-5")
    parser.add_argument("--base-url", metavar="U", help="where that model is served; a key is then optional")


def run(options: Namespace) -> int:
    """Play the demo. The status is 1 if the wires disagree or the tools do not give both answers."""
    if options.base_url is not None and options.model is None:
        raise BadInput("--base-url needs --model, such as --model openai-chat:NAME.")
    say(f'Question: "{QUESTION}"\nTools:    multiply(a: int, b: int), add(a: int, b: int)\n')
    return 0 if (_offline() if options.model is None else _live(options.model, options.base_url)) else 1


def ask(model: BaseChatModel) -> AIMessage:
    """The whole reply to the question."""
    reply: AIMessage = model.bind_tools(TOOLS).invoke(QUESTION)
    return reply


def stream(model: BaseChatModel) -> None:
    """Print the calls whenever a chunk changes them, and then the finished reply."""
    total, shown = AIMessageChunk(), ""
    for number, chunk in enumerate(model.bind_tools(TOOLS).stream(QUESTION), 1):
        total += chunk
        if (preview := "  ".join(call_text(c) for c in total.tool_calls if c.get("partial"))) not in (shown, ""):
            say_lines([(f"chunk {number}", shown := preview)])
    say_lines(reply_lines(total.to_message()))


def run_agent(model: BaseChatModel) -> bool:
    """Print an agent's steps as it takes them. True if the tools gave both answers."""
    from .. import create_agent

    results, shown = set(), 1
    # Whole states have the results in the order of the calls, and not in that in which they finished.
    for state in create_agent(model, TOOLS).stream({"messages": [QUESTION]}, stream_mode="values"):
        new, shown = state["messages"][shown:], len(state["messages"])
        for message in new:
            if isinstance(message, ToolMessage):
                say_lines([("failed" if message.status == "error" else "result", f"{message.name}: {message.text}")])
                results.add(message.text)
            else:
                say_lines(reply_lines(message))
    if not (done := results >= {str(3 * 12), str(11 + 49)}):
        say("\nThe model did not get both answers from the tools.")
    return done


def _live(name: str, base_url: str | None) -> bool:
    with as_bad_input():
        provider, _ = split_model_string(name)
        keyless = base_url and provider.key_env and not any(map(os.environ.get, provider.key_env))
        with closing(init_chat_model(name, base_url=base_url, api_key="placeholder" if keyless else None)) as model:
            say(f"These replies are live, from {name}.")
            _heading("1. A streamed reply")
            stream(model)
            _heading("2. An agent finishes the job")
            return run_agent(model)


def _offline() -> bool:
    say(wrapped(ABOUT))
    _heading("1. Five wires, one shape")
    say(_columns(["The calls in the native reply"], ["reply.tool_calls"]))
    calls = [_compare(name) for name in WIRES]
    same = all(each == calls[0] for each in calls)
    say(f"\nApart from their ids, the calls are {'identical' if same else 'NOT the same'} on all {len(calls)} wires.")
    _heading(f"2. A stream fills in ({FIXTURES['stream']})")
    say(wrapped("Previews are for display. Only the finished calls, parsed strictly, can run.") + "\n")
    _replay("stream", stream)
    _heading(f"3. An invalid call ({FIXTURES['invalid']})")
    say(wrapped("This reply hit its token limit. Closing up the JSON would add 4, not 49.") + "\n")
    say_lines(reply_lines(_replay("invalid", ask)))
    _heading(f"4. An agent finishes the job ({FIXTURES['agent']})")
    say(wrapped("It runs the valid call, and tells the model what was wrong with the other.") + "\n")
    done: bool = _replay("agent", run_agent)
    say("\nTo ask a live model: toolcall demo --model PROVIDER:NAME [--base-url URL]")
    return same and done


def _replay(name: str, scene: Callable[[BaseChatModel], Any]) -> Any:
    from unittest.mock import patch

    from toolcall.testing import recording

    # The providers' variables are blanked, so that none can change or stop the demo.
    variables = [name for p in providers().values() for name in (*p.key_env, p.base_url_env) if name]
    with patch.dict(os.environ, dict.fromkeys(variables, "")), recording(_path(name)):
        return scene(init_chat_model(FIXTURES[name]))


def _path(name: str) -> Path:
    return Path(str(files("toolcall.fixtures") / "demo" / f"{name}.json"))


def _compare(name: str) -> list[Any]:
    """Print one wire's native calls beside the uniform ones, which are returned without their ids."""
    from toolcall.testing.fixture import load

    calls = _replay(name, ask).tool_calls
    path, natives = _holder(load(_path(name)).exchanges[0].body, [call["id"] for call in calls])
    say(f"\n{FIXTURES[name]}  ({path})")
    for native, call in zip(natives, calls, strict=True):
        uniform = [f"name: {json.dumps(call['name'])}", f"args: {json.dumps(call['args'])}"]
        say(_columns(_laid_out(native, _left_width()), uniform))
    return [{**call, "id": None} for call in calls]


def _holder(node: Any, ids: list[str], path: str = "") -> tuple[str, Any]:
    """The innermost part of a reply that holds all the calls, and the path to it."""
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        if all(call_id in json.dumps(child) for call_id in ids):
            return _holder(child, ids, f"{path}.{key}" if isinstance(key, str) else f"{path}[{key}]")
    return f"body{path}", node


def _laid_out(value: Any, room: int, label: str = "") -> list[str]:
    """JSON in lines of about `room` columns, broken only between members."""
    if len(text := label + json.dumps(value)) <= room or not isinstance(value, dict):
        return [text if len(text) <= room else f'{text[: room - 5]}..."']  # Only ids are that long.
    lines = [label + "{"]
    for number, (key, item) in enumerate(value.items(), 1):
        first, *rest = _laid_out(item, room - 2, f"{json.dumps(key)}: ")
        if lines[-1] == "{" or (not rest and len(lines[-1]) + len(first) + 2 <= room):
            lines[-1] += first if lines[-1].endswith("{") else f" {first}"
        else:
            lines.append(f" {first}")
        lines += [f" {line}" for line in rest]
        lines[-1] += "," if number < len(value) else "}"
    return lines


def _left_width() -> int:
    return max(width(), 80) - 29


def _columns(left: list[str], right: list[str]) -> str:
    return "\n".join(f"  {a:{_left_width()}} | {b}".rstrip() for a, b in zip_longest(left, right, fillvalue=""))


def _heading(title: str) -> None:
    say(f"\n{f'== {title} ':=<{width()}}\n")
