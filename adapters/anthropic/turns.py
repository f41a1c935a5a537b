"""How turns become messages, on Anthropic Messages and on Bedrock's Converse."""

from toolcall._internal.json import JSON


def add_turn(messages: list[JSON], role: str, content: list[JSON]) -> None:
    """Add a turn to `messages`. Tool results and the user's next words share a message."""
    if role == "assistant":
        messages.append({"role": "assistant", "content": content})
    elif role == "user" and messages and messages[-1]["role"] == "user":
        messages[-1]["content"] += content
    else:
        messages.append({"role": "user", "content": content})
