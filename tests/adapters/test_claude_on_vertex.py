"""Claude's own tools through the SDK's Vertex client. The replies are written by hand from the SDK's types."""

import json

import anthropic
import httpx2
import pytest

from toolcall import init_chat_model, tool
from toolcall.adapters import fakes
from toolcall.agent import create_agent

MODEL = "claude-sonnet-4-6"
COMPUTER = {"type": "computer_20251124", "name": "computer", "display_width_px": 8, "display_height_px": 6}


@pytest.mark.parametrize(
    ("declaration", "name", "fields", "beta"),
    [
        ({"type": "bash_20250124", "name": "bash"}, "bash", {}, None),
        (COMPUTER, "computer", {}, "computer-use-2025-11-24"),
        ({"type": "computer_toolset_20260801"}, "screenshot", {"toolset_name": "computer"}, None),
    ],
)
def test_the_declaration_its_beta_and_its_result_reach_vertex(declaration, name, fields, beta):
    call = {"type": "tool_use", "id": "toolu_vrtx_1", "name": name, "input": {}, **fields}
    replies = [([call], "tool_use"), ([{"type": "text", "text": "Done."}], "end_turn")]
    requests = []

    def answer(request):
        requests.append(request)
        content, stop = replies.pop(0)
        return httpx2.Response(200, json={"id": "msg_1", "content": content, "stop_reason": stop})

    @tool(name)
    def paired() -> str:
        """Do it."""
        return "OK"

    client = anthropic.AnthropicVertex(
        region="us-east5",
        project_id="shop",
        access_token="token",
        base_url="http://127.0.0.1/v1",
        http_client=httpx2.Client(transport=httpx2.MockTransport(answer)),
    )
    model = init_chat_model(f"anthropic:{MODEL}", client=client)
    state = create_agent(model, [paired, declaration]).invoke({"messages": "Go"})

    assert [message.text for message in state["messages"][2:]] == ["OK", "Done."]
    assert requests[1].url.path.endswith(f"/publishers/anthropic/models/{MODEL}:rawPredict")
    assert requests[1].headers.get("anthropic-beta") == beta
    body = json.loads(requests[1].content)
    assert body.pop("anthropic_version")
    assert body["tools"] == [declaration]
    assert body["messages"][1]["content"] == [call]
    assert body["messages"][2]["content"][0].get("toolset_name") == fields.get("toolset_name")
    assert fakes.violations("anthropic", {**body, "model": MODEL}, MODEL) == []
