"""Reading a client's request, and choosing the agent's input from it."""

from codecs import BOM_UTF8
from collections.abc import Sequence

from ag_ui import core
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from toolcall._internal.json import JSON

from .. import Command
from .interrupts import check_coverage, resume_command
from .messages import to_human_message
from .thread import StoredThread


async def read_run_input(request: Request, max_bytes: int) -> core.RunAgentInput:
    """Read and validate the body of a request. Raises `HTTPException`."""
    # A page on another site can post a form or plain text with the user's cookies, but not JSON.
    content_type = request.headers.get("content-type", "")
    media_type = content_type.partition(";")[0].strip()
    if media_type.lower() != "application/json":
        raise HTTPException(415, "Send the request as Content-Type: application/json.")

    body = await _read_body(request, max_bytes)
    try:
        return core.RunAgentInput.model_validate_json(body.removeprefix(BOM_UTF8))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the body"
        status = 400 if problem["type"] == "json_invalid" else 422
        raise HTTPException(status, f"This is not a RunAgentInput. At {where:.100}: {problem['msg']:.300}") from None


async def _read_body(request: Request, max_bytes: int) -> bytearray:
    body = bytearray()
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > max_bytes:
                raise HTTPException(413, f"The request is longer than {max_bytes:,} bytes.")
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut off.") from None
    return body


def agent_input(run_input: core.RunAgentInput, thread: StoredThread) -> JSON | Command | None:
    """Return the new user messages, or else the answers, or else `None` to continue the run. Raises `ValueError`."""
    resume = run_input.resume or []
    new_messages = _new_user_messages(run_input.messages, thread)
    has_answers = any(entry.status != "cancelled" for entry in resume)

    if new_messages and not has_answers:
        check_coverage(resume, thread.interrupts)
        ids = {message.id for message in new_messages}
        if len(ids) < len(new_messages):
            raise ValueError("Each user message needs an id of its own.")
        return {"messages": [to_human_message(message) for message in new_messages]}

    if resume:
        return resume_command(resume, thread.interrupts)
    if not thread.steps:
        raise ValueError("There is nothing on this thread yet. Send a user message.")
    return None


def _new_user_messages(messages: Sequence[core.Message], thread: StoredThread) -> list[core.UserMessage]:
    """Return the client's last run of consecutive user messages, back to the first that the thread knows.

    An unknown message before that run is history from elsewhere, and may have been acted on there.
    """
    newest_first: list[core.UserMessage] = []
    for message in reversed(messages):
        if isinstance(message, core.UserMessage):
            if message.id in thread.message_ids:
                break
            newest_first.append(message)
        elif newest_first:
            break
    return newest_first[::-1]
