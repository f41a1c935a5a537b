"""Calls that Anthropic runs itself, and that a reply left open.

A server call stays open when the turn pauses, when the model calls a client's tool beside it, or when it is a program
that waits for a client's tool. The server carries on with it only if nothing but tool results follows.
"""

from toolcall._internal.json import JSON, omit
from toolcall.messages import AIMessage
from toolcall.messages.references import id_in, program_of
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


def drop_lost_references(messages: list[JSON], prompt: Prompt) -> None:
    """Mend what refers to a server call that the history no longer has, as after a cut through a program."""
    known = _server_call_ids(messages)
    for message in messages:
        if message["role"] != "assistant":
            continue
        mended = [_without_unknown_calls(known, block) for block in message["content"]]
        if mended != message["content"]:
            message["content"] = mended
            note = "What refers to a provider-side call that is missing is left out."
            prompt.notes.note("provider_tool", note, lossy=True)


def _without_unknown_calls(known: set[str | None], block: JSON) -> JSON:
    call_id = id_in(block, "tool_use_id")
    if "tool_use_id" in block and (call_id is None or call_id not in known):
        return {"type": "text", "text": "[The result of an earlier call is left out.]"}
    if _is_from_a_program(block) and program_of(block) not in known:
        return omit(block, "caller")
    return block


def keep_text_for_programs(messages: list[JSON], prompt: Prompt) -> None:
    """Put a few words in place of each attachment in a result that a program gets, since it takes only text."""
    from_programs = {id_in(block, "id") for block in _assistant_blocks(messages) if _is_from_a_program(block)}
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
    containers = [id_in(reply.response_metadata.get("container"), "id") for reply in replies]
    if replies[-1].response_metadata.get("paused") and containers[-1]:
        return containers[-1]
    if not any(containers):
        return None
    running_turn = messages[_start_of_running_turn(messages) :]
    if not _open_calls(running_turn) and not _answers_a_program(running_turn):
        return None
    return next(container for container in reversed(containers) if container)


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
    return program_of(block) is not None


def _server_call_ids(messages: list[JSON]) -> set[str | None]:
    return {id_in(block, "id") for block in _assistant_blocks(messages) if block.get("type") in SERVER_CALLS}


def _open_calls(messages: list[JSON]) -> set[str | None]:
    """Return the ids of the server calls that have no result. A result may come several replies after its call."""
    started = _server_call_ids(messages)
    if not started:
        return started
    results = [block for block in _assistant_blocks(messages) if "tool_use_id" in block]
    return started - {id_in(result, "tool_use_id") for result in results}


def _assistant_blocks(messages: list[JSON]) -> list[JSON]:
    return [block for message in messages if message["role"] == "assistant" for block in message["content"]]


def _without_calls(abandoned: set[str | None], block: JSON) -> JSON:
    """Return `block` as it is sent once the `abandoned` calls are gone."""
    if block.get("type") in SERVER_CALLS and id_in(block, "id") in abandoned:
        return {"type": "text", "text": f"[A call to {block.get('name')} was not finished.]"}
    if _is_from_a_program(block) and program_of(block) in abandoned:
        return omit(block, "caller")  # It has run, so it stays, as a call of the model's own.
    return block
