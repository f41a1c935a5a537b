"""An input, its config and its context as JSON texts, in the forms that a thread's log uses. Nothing is pickled."""

import json
from collections.abc import Mapping
from typing import Any

from toolcall import convert_to_messages
from toolcall._internal.json import JSON
from toolcall.messages.serialize import from_json, message_from_json, message_to_json, to_json

from ..agent import Agent, AgentInput, runner_of
from ..errors import ResumeError
from ..hooks.requests import NO_ANSWER, Command
from ..loop.answers import names_interrupts
from ..threads.values import ValueCodec, declared_classes, to_plain_data

_PLAIN_DATA = ValueCodec({}, lenient=False)


def write_input(agent: Agent, input: AgentInput) -> str:
    """Return an input as text. Raises for one that no worker could take."""
    runner_of(agent).check_input(input)
    if input is None:
        return _text({})
    if isinstance(input, Mapping):
        return _text({"input": _write_update(agent, input)})
    if input.goto:
        raise ValueError("An input cannot use goto. To skip the open calls, send a new message.")

    command: JSON = {"update": _write_update(agent, input.update or {})}
    if input.resume is not NO_ANSWER:
        if not names_interrupts(input.resume):
            raise ResumeError(
                "An answer waits in a queue, so it must name its question: Command(resume={question.id: answer})."
            )
        command["resume"] = to_json(input.resume, to_plain_data)
    return _text({"command": command})


def read_input(agent: Agent, text: str) -> AgentInput:
    """Return the input that `write_input` wrote."""
    written = json.loads(text)
    if "input" in written:
        return _read_update(agent, written["input"])
    if "command" not in written:
        return None
    command = written["command"]
    resume = from_json(command["resume"]) if "resume" in command else NO_ANSWER
    return Command(update=_read_update(agent, command["update"]), resume=resume)


def write_settings(agent: Agent, config: JSON, context: Any) -> str:
    """Return a config and a context as text."""
    try:
        written = {"config": _PLAIN_DATA.write(config), "context": _context_codec(agent).write(context)}
    except Exception as error:  # Pydantic has errors of its own for a class that it cannot write.
        raise TypeError(
            "The config and the context go through Temporal, so they must be plain data or classes that context_schema "
            f"names. Add connections and secrets on the worker, with create_worker(context=...). ({error})"
        ) from error
    return _text(written)


def read_config(settings: str) -> JSON:
    """Return the config that `write_settings` was given."""
    config: JSON = _PLAIN_DATA.read(json.loads(settings)["config"])
    return config


def read_context(agent: Agent, settings: str) -> Any:
    """Return the context that `write_settings` was given. This raises if a deploy has changed its class too much."""
    return _context_codec(agent).read(json.loads(settings)["context"])


def _write_update(agent: Agent, update: Mapping[str, Any]) -> JSON:
    """Keys that the run would ignore are left out, so that they do not enter Temporal's history."""
    codec = runner_of(agent).threads.new_codec()
    written: JSON = {}
    for key, value in update.items():
        if key == "messages":
            written[key] = [message_to_json(message, to_plain_data) for message in convert_to_messages(value or [])]
        elif key in agent.schema.hints:
            written[key] = codec.write_value(key, value)
    return written


def _read_update(agent: Agent, written: JSON) -> JSON:
    codec = runner_of(agent).threads.new_codec()
    update: JSON = {}
    for key, value in written.items():
        if key == "messages":
            update[key] = [message_from_json(message) for message in value]
        else:
            update[key] = codec.read_value(key, value)
    return update


def _context_codec(agent: Agent) -> ValueCodec:
    return ValueCodec(declared_classes([agent.context_schema]), lenient=False)


def _text(value: JSON) -> str:
    return json.dumps(value, separators=(",", ":"))
