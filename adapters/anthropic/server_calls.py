"""Calls that Anthropic runs itself, and that a reply left open.

A server call stays open when the turn pauses, when the model calls a client's tool beside it, or when it is a program
that waits for a client's tool. The server carries on with it only if nothing but tool results follows.
"""

from toolcall._internal.json import JSON, omit
from toolcall.messages import AIMessage
from toolcall.wire import Prompt

SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


def close_abandoned_calls(messages: list[JSON], prompt: Prompt) -> None:
    """Turn each open server call that the conversation has moved on from into text, since it would be refused."""
    open_calls = _open_calls(messages)
    if not open_calls:
        return
    earlier = messages[: _start_of_running_turn(messages)]
    abandoned = open_calls & _server_call_ids(earlier)
    if not abandoned:
        return
    for message in messages:
        message["content"] = [_without_calls(abandoned, block) for block in message["content"]]
    prompt.notes.note("paused_turn", "The unfinished provider-side call of a paused turn is sent as text.")


def keep_text_for_programs(messages: list[JSON], prompt: Prompt) -> None:
    """Put a few words in place of each attachment in a result that a program gets, since it takes only text."""
    from_programs = {block.get("id") for block in _assistant_blocks(messages) if _is_from_a_program(block)}
    if not from_programs:
        return
    results = [block for message in messages for block in message["content"] if block.get("type") == "tool_result"]
    for result in results:
        if result["tool_use_id"] in from_programs:
            result["content"] = [_as_text(block, prompt) for block in result["content"]]


def _as_text(block: JSON, prompt: Prompt) -> JSON:
    if block["type"] == "text":
        return block
    prompt.notes.note("media", "A result for the provider's code holds only text.", lossy=True)
    return {"type": "text", "text": f"[The {block['type']} could not be included.]"}


def container_to_resume(messages: list[JSON], replies: list[AIMessage]) -> str | None:
    """Return the id of the container in which the conversation's code is waiting, if any is."""
    if not replies:
        return None
    latest = replies[-1].response_metadata
    if latest.get("paused") and latest.get("container"):
        return str(latest["container"]["id"])

    containers = [reply.response_metadata.get("container") for reply in replies]
    if not any(containers):
        return None
    running_turn = messages[_start_of_running_turn(messages) :]
    if not _open_calls(running_turn) and not _answers_a_program(running_turn):
        return None
    return next(str(container["id"]) for container in reversed(containers) if container)


def _start_of_running_turn(messages: list[JSON]) -> int:
    """Return the position of the earliest message whose open calls the server would still carry on with."""
    for position in reversed(range(len(messages))):
        content = messages[position]["content"]
        if messages[position]["role"] == "user":
            if any(block.get("type") != "tool_result" for block in content):
                return position + 1
        elif not any(_is_from_a_program(block) for block in content):
            return position  # The model wrote this message, so no earlier program was still running.
    return 0


def _answers_a_program(messages: list[JSON]) -> bool:
    """Return whether the last message has the result of a call that a program made."""
    if len(messages) < 2:
        return False
    calls = [block for block in messages[-2]["content"] if block.get("type") == "tool_use"]
    return any(_is_from_a_program(call) for call in calls)


def _is_from_a_program(block: JSON) -> bool:
    return _program_of(block) is not None


def _program_of(block: JSON) -> str | None:
    """Return the id of the server call whose code made this block."""
    caller = block.get("caller") or {}
    return caller.get("tool_id")


def _server_call_ids(messages: list[JSON]) -> set[str | None]:
    return {block.get("id") for block in _assistant_blocks(messages) if block.get("type") in SERVER_CALLS}


def _open_calls(messages: list[JSON]) -> set[str | None]:
    """Return the ids of the server calls that have no result. A result may come several replies after its call."""
    started = _server_call_ids(messages)
    if not started:
        return started
    return started - {block.get("tool_use_id") for block in _assistant_blocks(messages)}


def _assistant_blocks(messages: list[JSON]) -> list[JSON]:
    return [block for message in messages if message["role"] == "assistant" for block in message["content"]]


def _without_calls(abandoned: set[str | None], block: JSON) -> JSON:
    """Return `block` as it is sent once the `abandoned` calls are gone."""
    if block.get("type") in SERVER_CALLS and block.get("id") in abandoned:
        return {"type": "text", "text": f"[A call to {block.get('name')} was not finished.]"}
    if _is_from_a_program(block) and _program_of(block) in abandoned:
        return omit(block, "caller")  # It has run, so it stays, as a call of the model's own.
    return block
