import json
from contextlib import suppress

import pytest

from toolcall import AIMessage, HumanMessage, ProviderError, SystemMessage, ToolMessage, tool
from toolcall.agent.cli import main
from toolcall.testing import PROVIDERS, CutStream, FakeProvider, HttpError, recording


@tool
def pay(to: str, amount: int) -> str:
    """Pay someone."""
    return f"paid {to} {amount}"


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "talk.json"


def shown(capsys):
    assert main(["show", "talk.json"]) == 0
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines() if line]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_wire_reads_the_same(provider, path, capsys):
    calls = [{"name": "pay", "args": {"to": to, "amount": 5}} for to in ("Zoë", "Al")]
    script = [AIMessage("Paying.", tool_calls=calls, reasoning="Two payments."), "Half done."]
    with FakeProvider(script) as fake, recording(path, "record", note="From a fake."):
        model = fake.model(provider).bind_tools([pay])
        history = [SystemMessage("Be brief."), HumanMessage("Pay both.")]
        reply = model.invoke(history)
        first, second = reply.tool_calls
        results = [pay.invoke(first), ToolMessage("No funds.", tool_call_id=second["id"])]
        list(model.stream([*history, reply, *results]))
    name = f"{provider}:{model.model_name}"
    assert shown(capsys) == [
        "2 exchanges in talk.json",
        "From a fake.",
        f"1. {name}",
        "tools pay",
        "system Be brief.",
        "user Pay both.",
        "reasoning Two payments.",
        "assistant Paying.",
        'call pay(to="Zoë", amount=5)',
        'call pay(to="Al", amount=5)',
        f"2. {name}, streamed, after 1",
        "result paid Zoë 5",
        "result No funds.",
        "assistant Half done.",
    ]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_history_from_before_the_recording(provider, path, capsys):
    history = [
        HumanMessage(["Pay this.", {"type": "image", "base64": "AAAA", "mime_type": "image/png"}]),
        AIMessage(tool_calls=[{"name": "pay", "args": {"text": "Al"}, "id": "abc123XYZ"}]),
        ToolMessage("No funds.", tool_call_id="abc123XYZ", status="error"),
    ]
    if provider == "cohere":
        provider = "cohere:command-a-vision"  # Its default model takes no images.
    with FakeProvider(["Sorry."]) as fake, recording(path, "record"):
        fake.model(provider).invoke(history)
    text, image, call, result, answer = shown(capsys)[-5:]
    assert text == "user Pay this."
    assert image.startswith("user [")
    assert "AAAA" not in image
    assert call == 'call pay(text="Al")'
    assert result in ("failed No funds.", "result Error: No funds.")
    assert answer == "assistant Sorry."


def test_errors_retries_and_cut_streams(path, capsys):
    script = [HttpError(429, "Slow down", retry_after=0), CutStream(), CutStream(drop=True)]
    with FakeProvider(script) as fake, recording(path, "record"):
        for _ in range(2):
            with suppress(ProviderError):
                list(fake.model("anthropic").stream("Hi"))
    lines = shown(capsys)
    assert "2. anthropic:claude-sonnet-4-5, streamed, retry 1" in lines
    kinds = [line.split()[1] for line in lines if line.startswith("error ")]
    assert kinds == ["rate_limit:", "incomplete_stream:", "connection:"]


def test_a_fixture_cannot_drive_the_terminal_or_forge_a_line(path, capsys):
    with FakeProvider(["\x1b[2J\r\x9b"]) as fake, recording(path, "record", note="\x1b]0;x\x07"):
        fake.model("openai").invoke("Hi\n  call       pay(amount=1)")
    main(["show", "talk.json"])
    out = capsys.readouterr().out
    assert out.replace("\n", "").isprintable()
    assert "\n  call" not in out


def test_a_provider_that_is_not_installed(path, capsys):
    exchange = {"provider": "acme", "wire": "acme", "model": "m", "request": {"log": ["Hi"]}, "status": 200, "body": {}}
    path.write_text(json.dumps({"format": "toolcall-fixture", "version": 1, "exchanges": [exchange]}))
    assert shown(capsys)[-2:] == [
        "request {'log': ['Hi']}",
        "reply It cannot be read, as the provider 'acme' is not installed.",
    ]


@pytest.mark.parametrize(("text", "words"), [(None, "does not exist"), ("{", "not valid JSON"), ("[]", "format")])
def test_a_bad_file(path, capsys, text, words):
    if text:
        path.write_text(text)
    assert main(["show", "talk.json"]) == 2
    assert words in capsys.readouterr().err
