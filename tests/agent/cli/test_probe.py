"""`toolcall probe`, against scripted models."""

import ast
import json
import re

import pytest

from toolcall import AIMessage
from toolcall.testing import PROVIDERS, FakeProvider, HttpError
from toolcall.testing.fixture import load

from .support import run_command

MODEL = "openai-chat:new"
ARGS = {"add": {"a": 11, "b": 49}, "multiply": {"a": 3, "b": 12}, "paint": {"colour": "red"}}


def calling(*names):
    return AIMessage(tool_calls=[{"name": name, "args": ARGS[name]} for name in names])


def obedient(request):
    """A model on Chat Completions that does all that it is asked."""
    body = request.body
    choice = body.get("tool_choice")
    text = json.dumps(body["messages"])
    if "image_url" in text:
        return "Green."
    if "3804" in text:
        return "It is 3,804."
    if "response_format" in body:
        return '{"product": 36}'
    if "tools" not in body or choice == "none":
        return "Hello."
    if isinstance(choice, dict):
        return calling(choice["function"]["name"])
    if "purple" in text:
        return calling("paint")
    if "both" in text and body.get("parallel_tool_calls", True):
        return calling("multiply", "add")
    return calling("multiply")


def peculiar(request):
    """A model whose rules differ from the built-in facts."""
    body = request.body
    effort = body.get("reasoning_effort", "low")
    if "max_completion_tokens" in body:
        return HttpError(400, "Unrecognized request argument supplied: max_completion_tokens")
    if "temperature" in body:
        return HttpError(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    if effort not in ("low", "high"):
        return HttpError(400, f"Unsupported value: '{effort}'. Supported values are: 'low' and 'high'.")
    if "image_url" in json.dumps(body):
        return HttpError(400, "Invalid content type. image_url is only supported by certain models.")
    if '"strict": true' in json.dumps(body.get("tools")):
        return HttpError(400, "A wording that nobody has seen.")
    if isinstance(body.get("tool_choice"), dict):
        del body["tool_choice"]
    return obedient(request)


def probe(capsys, script, *arguments, model=MODEL):
    with FakeProvider(script) as fake:
        result = run_command(capsys, "probe", model, "--base-url", fake.url, *arguments)
    return result, fake.requests


def row(result, check):
    """Return what was believed and what happened."""
    line = next(line for line in result.out.splitlines() if line.startswith(check))
    return tuple(re.split(r"\s{2,}", line)[1:3])


def correction(result):
    return ast.literal_eval(result.out.partition("profile=")[2])


def test_a_model_that_is_as_believed_needs_no_correction(capsys):
    result, _ = probe(capsys, obedient)
    assert result.status == 0
    assert "needs no correction" in result.out


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_runs_on_every_wire_within_the_requests_that_it_announces(capsys, provider):
    result, requests = probe(capsys, lambda request: "Hello.", model=f"{provider}:new")
    announced = int(re.match(r"This makes (\d+) small requests", result.out)[1])
    taken = [request for request in requests if not request.violations]
    assert len(taken) <= announced
    assert f"[{announced}/{announced}]" in result.err
    assert row(result, "another's history") == ("yes", "wrong answer")


def test_it_reports_what_was_believed_and_what_happened(capsys):
    result, _ = probe(capsys, peculiar)
    assert result.status == 1
    assert row(result, "single call") == ("yes", "works")
    assert row(result, "forced: named tool") == ("yes", "ignored")
    assert row(result, "strict tool") == ("yes", "refused")
    assert row(result, "image in a result") == ("yes", "refused")
    assert row(result, "reasoning: none") == ("yes", "refused")
    assert "A wording that nobody has seen." in result.out


def test_the_printed_profile_corrects_each_wrong_belief(capsys):
    result, _ = probe(capsys, peculiar)
    facts = correction(result)
    assert not re.fullmatch(facts.pop("media"), "image/png")
    assert facts == {
        "settings": {"max_tokens": "max_tokens", "temperature": None},
        "tool_choices": ["any", "none"],
        "strict_tools": False,
        "reasoning_levels": ["low", "high"],
    }


def test_a_second_probe_with_the_printed_profile_finds_nothing(capsys):
    first, _ = probe(capsys, peculiar)
    second, _ = probe(capsys, peculiar, "--profile", first.out.splitlines()[-1])
    assert second.status == 0


def test_it_finds_abilities_that_the_model_was_believed_to_lack(capsys):
    believed = {
        "reasons_by_default": True,
        "while_reasoning": {"tool_choices": []},
        "settings": {"reasoning_effort": None},
        "structured_output": False,
    }
    result, _ = probe(capsys, obedient, "--profile", json.dumps(believed))
    facts = correction(result)
    assert row(result, "structured output") == ("no", "works")
    assert facts["structured_output"] is True
    assert facts["while_reasoning"] == {"tool_choices": ["any", "named", "none"]}
    assert facts["settings"] == {"reasoning_effort": "reasoning_effort"}


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [(HttpError(429, retry_after=0), "error"), (AIMessage("Hel", finish_reason="length"), "unclear")],
)
def test_a_check_that_shows_nothing_corrects_nothing(capsys, reply, outcome):
    def script(request):
        return reply if request.body.get("tool_choice") == "required" else obedient(request)

    result, _ = probe(capsys, script)
    assert row(result, "forced: any tool") == ("yes", outcome)
    assert "needs no correction" in result.out


def test_a_model_that_never_calls_is_not_credited_with_obeying_none(capsys):
    result, _ = probe(capsys, lambda request: "Hello.")
    assert row(result, "forced: no tool") == ("yes", "unclear")


def test_the_recording_has_every_exchange_and_no_key(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-dummy-key-for-this-test")
    path = tmp_path / "probe.json"
    _, requests = probe(capsys, peculiar, "--record", str(path))
    assert len(load(path).exchanges) == len(requests)
    assert "a-dummy-key" not in path.read_text()


def test_it_stops_at_a_first_failure_and_still_records_it(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-dummy-key-for-this-test")
    path = tmp_path / "probe.json"
    result, requests = probe(capsys, [HttpError(401, "Bad key a-dummy-key-for-this-test")], "--record", str(path))
    assert result.status == 1
    assert "authentication" in result.err
    assert len(requests) == 1
    assert "a-dummy-key" not in path.read_text() + result.err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--profile", "[1]"], "a dict of facts"),
        (["--profile", '{"colour": 1}'], "no fact 'colour'"),
        (["--record", "no/such/folder/probe.json"], "cannot be written"),
        (["--max-tokens", "0"], "1 or more"),
        (["--timeout", "0"], "positive number"),
    ],
)
def test_bad_input_is_found_before_any_request(capsys, arguments, advice):
    result, requests = probe(capsys, obedient, *arguments)
    assert result.status == 2
    assert advice in result.err
    assert requests == []
