"""A shortened result still tells a provider what it reads from the result of a tool that it defines."""

import json

import pytest

from toolcall import tool
from toolcall.agent import Command, InMemorySaver, create_agent
from toolcall.agent.middleware import HumanInTheLoopMiddleware, ToolResultLimitMiddleware
from toolcall.testing import FakeProvider
from toolcall.tools import ToolException

from .support import calls

LOG = "\n".join(f'行 "{number}"' for number in range(20_000))
SCREEN = {"type": "image", "base64": "iVBORw0KGgo=", "mime_type": "image/png"}
OUTCOMES = [{"type": "exit", "exit_code": 0}, {"type": "exit", "exit_code": 2}, {"type": "timeout"}]
ENTRIES = [{"stdout": LOG, "stderr": "Oops", "outcome": outcome} for outcome in OUTCOMES]


def next_request(model, declaration, name, args, result, max_tokens=300, is_edited=False):
    """The body of the request that carries `result`."""

    @tool(name, handle_tool_error=True)
    def run(**arguments):
        """Do it."""
        if isinstance(result, Exception):
            raise result
        return result

    middleware = [ToolResultLimitMiddleware(max_tokens=max_tokens)]
    if is_edited:
        middleware.append(HumanInTheLoopMiddleware({name: True}))
    config = {"configurable": {"thread_id": "1"}}
    with FakeProvider([calls((name, args)), "Done."]) as fake:
        agent = create_agent(fake.model(model), [run, declaration], middleware=middleware, checkpointer=InMemorySaver())
        agent.invoke({"messages": "Go"}, config)
        if is_edited:
            edit = {"type": "edit", "edited_action": {"name": name, "args": {"commands": ["ls"]}}}
            agent.invoke(Command(resume={"decisions": [edit]}), config)
    return fake.requests[1].body


def shell_output(result, **settings):
    body = next_request("openai", {"type": "shell"}, "shell", {"commands": ["a", "b", "c"]}, result, **settings)
    (item,) = [item for item in body["input"] if item.get("type") == "shell_call_output"]
    return item["output"]


@pytest.mark.parametrize("max_tokens", [1, 300, 5000])
def test_each_command_keeps_its_outcome(max_tokens):
    output = shell_output(ENTRIES, max_tokens=max_tokens)
    assert [entry["outcome"] for entry in output] == OUTCOMES
    assert all(entry["stderr"] == "Oops" and "left out" in entry["stdout"] for entry in output)
    assert len(json.dumps(output, ensure_ascii=False)) <= max(max_tokens * 4, 600)


@pytest.mark.parametrize("max_tokens", [300, 1_000_000])
def test_the_notice_of_an_edit_does_not_hide_an_outcome(max_tokens):
    output = shell_output(ENTRIES, max_tokens=max_tokens, is_edited=True)
    assert [entry["outcome"] for entry in output] == OUTCOMES
    assert "A reviewer edited this call" in json.dumps(output)


def test_an_attachment_that_is_left_out_does_not_hide_an_outcome():
    output = shell_output([{"type": "text", "text": json.dumps(ENTRIES, indent=2)}, SCREEN])
    assert [entry["outcome"] for entry in output] == OUTCOMES
    assert "1 attachment left out" in output[-1]["stdout"]


def test_a_long_error_is_a_failure():
    (entry,) = shell_output(ToolException(LOG))
    assert entry["outcome"]["exit_code"] == 1
    args = {"type": "delete_file", "path": "a"}
    body = next_request("openai", {"type": "apply_patch"}, "apply_patch", args, ToolException(LOG))
    assert body["input"][-1]["status"] == "failed"


def test_a_long_approval_still_approves():
    bank = {"type": "mcp", "server_label": "bank", "server_url": "https://bank.example/mcp"}
    request = {"server_label": "bank", "name": "transfer", "arguments": {"memo": "x" * 5000}}
    body = next_request("openai", bank, "mcp_approval", request, {"approve": request})
    assert body["input"][-1]["approve"] is True


def test_a_browsers_tabs_stay_a_block_of_their_own():
    tabs = [{"tab_id": str(number), "title": "Report", "url": f"data:,{LOG}"} for number in range(2)]
    browser = {"type": "browser_toolset_20260801"}
    body = next_request("anthropic", browser, "list_tabs", {}, {"type": "browser_state", "tabs": tabs})
    (state,) = body["messages"][-1]["content"][0]["content"]
    assert [tab["tab_id"] for tab in state["tabs"]] == ["0", "1"]
    assert len(json.dumps(state, ensure_ascii=False)) <= 1200


def test_a_page_keeps_its_address():
    computer = {"computerUse": {"environment": "ENVIRONMENT_BROWSER"}}
    page = {"text": LOG, "url": "https://shop.example/failed", "html": LOG}
    body = next_request("gemini:gemini-4-argon", computer, "click", {"x": 1, "y": 1}, page)
    (part,) = body["contents"][-1]["parts"]
    assert part["functionResponse"]["response"]["url"] == page["url"]
    assert len(json.dumps(part, ensure_ascii=False)) < 2000
