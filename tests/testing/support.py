"""What the tests of the testing kit share."""

import pytest

from toolcall import AIMessage, ProviderError, tool
from toolcall.adapters.fakes import WIRES

KEY = "k3y-0123456789-abcdefghijklm"
RENT = "Pay the rent on 2026-01-31."
HI = [{"role": "user", "content": "Hi"}]
ARGS = {"city": "Zürich \u2028 🌦", "days": [1, 2, 3]}
REPLY = AIMessage(
    "Let me look that up for you.",
    reasoning="The user wants the weather.",
    tool_calls=[{"name": "weather", "args": ARGS}, {"name": "now", "id": "abcdefghi"}],
    usage_metadata={"input_tokens": 30, "output_tokens": 12, "total_tokens": 42},
)
every_wire = pytest.mark.parametrize("wire", WIRES)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@tool
def pay(payee: str, cents: int) -> str:
    """Pay someone."""
    return f"{cents} to {payee}"


def seen_in(chunks):
    """Return what a caller sees of a stream: each chunk's text and pieces of calls, and then any error."""
    seen = []
    try:
        for chunk in chunks:
            seen.append({"text": chunk.text, "calls": chunk.tool_call_chunks})
    except ProviderError as error:
        seen.append({"kind": error.kind, "status": error.status, "message": str(error)})
    return seen
