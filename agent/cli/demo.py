"""Ask one question of four providers, from fixtures; or with --model, of a live model."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from toolcall import AIMessage, AIMessageChunk, BaseChatModel, ToolMessage, init_chat_model, tool
from toolcall._internal.json import JSON
from toolcall.wire.registry import providers, split_model_string

from ._demo_layout import find_calls, print_call, print_columns, print_heading
from ._io import BadInput, as_bad_input, call_text, placeholder_key, reply_lines, say, say_lines, wrapped

T = TypeVar("T")

QUESTION = "What is 3 * 12? Also, what is 11 + 49?"
ANSWERS = {str(3 * 12), str(11 + 49)}
# The model string that each fixture answers: one for each wire, and then one for each later scene.
WIRES = {
    "openai": "openai:gpt-6.2-sol",
    "openai-chat": "openai-chat:gpt-5.5",
    "anthropic": "anthropic:claude-sonnet-5-6",
    "mistral": "mistral:mistral-large-latest",
    "cohere": "cohere:command-a-03-2025",
}
FIXTURES = {
    **WIRES,
    "stream": WIRES["anthropic"],
    "invalid": WIRES["openai-chat"],
    "agent": WIRES["mistral"],
}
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
    parser.add_argument("--model", metavar="M", help="a live model to ask, such as anthropic:claude-sonnet-5-6")
    parser.add_argument("--base-url", metavar="U", help="where that model is served; a key is then optional")


def run(options: Namespace) -> int:
    """Play the demo. The status is 1 if the wires disagree or the tools do not return both answers."""
    if options.base_url is not None and options.model is None:
        raise BadInput("--base-url needs --model, such as --model openai-chat:NAME.")
    say(f'Question: "{QUESTION}"\nTools:    multiply(a: int, b: int), add(a: int, b: int)\n')
    if options.model is None:
        succeeded = _play_fixtures()
    else:
        with as_bad_input():
            succeeded = _play_live(options.model, options.base_url)
    return 0 if succeeded else 1


def ask(model: BaseChatModel) -> AIMessage:
    """Return the whole reply to the question."""
    reply: AIMessage = model.bind_tools(TOOLS).invoke(QUESTION)
    return reply


def stream(model: BaseChatModel) -> None:
    """Print the calls whenever a chunk changes them, and then the finished reply."""
    total = AIMessageChunk()
    last_preview = ""
    chunks = model.bind_tools(TOOLS).stream(QUESTION)
    for number, chunk in enumerate(chunks, 1):
        total += chunk
        preview = "  ".join(call_text(call) for call in total.tool_calls if call.get("partial"))
        if preview and preview != last_preview:
            say_lines([(f"chunk {number}", preview)])
            last_preview = preview
    say_lines(reply_lines(total.to_message()))


def run_agent(model: BaseChatModel) -> bool:
    """Print an agent's steps as it takes them. Return whether the tools returned both answers."""
    from .. import create_agent

    agent = create_agent(model, TOOLS)
    results = set()
    printed = 1  # The question is already on the screen.
    # Whole states have the results in the order of the calls, and not in that in which they finished.
    for state in agent.stream({"messages": [QUESTION]}, stream_mode="values"):
        for message in state["messages"][printed:]:
            if isinstance(message, ToolMessage):
                label = "failed" if message.status == "error" else "result"
                say_lines([(label, f"{message.name}: {message.text}")])
                results.add(message.text)
            else:
                say_lines(reply_lines(message))
        printed = len(state["messages"])

    if results >= ANSWERS:
        return True
    say("\nThe model did not get both answers from the tools.")
    return False


def _play_live(name: str, base_url: str | None) -> bool:
    provider, _ = split_model_string(name)
    api_key = placeholder_key(provider, base_url)
    with closing(init_chat_model(name, base_url=base_url, api_key=api_key)) as model:
        say(f"These replies are live, from {name}.")
        print_heading("1. A streamed reply")
        stream(model)
        print_heading("2. An agent finishes the job")
        return run_agent(model)


def _play_fixtures() -> bool:
    say(wrapped(ABOUT))

    print_heading("1. Five wires, one shape")
    wires_agree = _compare_wires()

    print_heading(f"2. A stream fills in ({FIXTURES['stream']})")
    _print_caption("Previews are for display. Only the finished calls, parsed strictly, can run.")
    _replay("stream", stream)

    print_heading(f"3. An invalid call ({FIXTURES['invalid']})")
    _print_caption("This reply hit its token limit. Closing up the JSON would add 4, not 49.")
    cut_off = _replay("invalid", ask)
    say_lines(reply_lines(cut_off))

    print_heading(f"4. An agent finishes the job ({FIXTURES['agent']})")
    _print_caption("It runs the valid call, and tells the model what was wrong with the other.")
    agent_finished = _replay("agent", run_agent)

    say("\nTo ask a live model: toolcall demo --model PROVIDER:NAME [--base-url URL]")
    return wires_agree and agent_finished


def _print_caption(text: str) -> None:
    say(wrapped(text))
    say()


def _compare_wires() -> bool:
    """Print every wire's calls, and return whether they are the same."""
    print_columns(["The calls in the native reply"], ["reply.tool_calls"])
    calls_by_wire = [_print_wire(name) for name in WIRES]
    same = all(calls == calls_by_wire[0] for calls in calls_by_wire)
    verdict = "identical" if same else "NOT the same"
    say(f"\nApart from their ids, the calls are {verdict} on all {len(WIRES)} wires.")
    return same


def _print_wire(name: str) -> list[JSON]:
    """Print one wire's native calls beside the uniform ones, and return the uniform ones without their ids."""
    from toolcall.testing.fixture import load

    calls = _replay(name, ask).tool_calls
    fixture = load(_fixture_path(name))
    call_ids = [call["id"] for call in calls]
    path, native_calls = find_calls(fixture.exchanges[0].body, call_ids)

    say(f"\n{FIXTURES[name]}  ({path})")
    for native, call in zip(native_calls, calls, strict=True):
        print_call(native, call)
    return [{**call, "id": None} for call in calls]


def _replay(name: str, scene: Callable[[BaseChatModel], T]) -> T:
    """Play a scene on a model that is answered from the fixture of this name."""
    from unittest.mock import patch

    from toolcall.testing import recording

    # The providers' variables are blanked, so that none can change or stop the demo.
    blanks = dict.fromkeys(_provider_variables(), "")
    with patch.dict(os.environ, blanks), recording(_fixture_path(name)):
        return scene(init_chat_model(FIXTURES[name]))


def _provider_variables() -> list[str]:
    variables: list[str] = []
    for provider in providers().values():
        variables.extend(provider.key_env)
        if provider.base_url_env:
            variables.append(provider.base_url_env)
    return variables


def _fixture_path(name: str) -> Path:
    resource = files("toolcall.fixtures") / "demo" / f"{name}.json"
    return Path(str(resource))
