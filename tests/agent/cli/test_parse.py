import io
import json
import re
import subprocess
import sys

import pytest

from toolcall import AIMessage, get_adapter
from toolcall.adapters import fakes
from toolcall.agent.cli import main
from toolcall.testing import PROVIDERS

from .support import run_command

REPLY = AIMessage("Olá", tool_calls=[{"name": "pay", "args": {"to": "Zoë", "amount": 5}, "id": "abc123XYZ"}])
CALLS = [{"name": "pay", "args": {"to": "Zoë", "amount": 5}, "id": "abc123XYZ", "type": "tool_call"}]


def saved(provider, stream=False, reply=REPLY):
    wire = get_adapter(provider).wire
    body = fakes.render(wire, reply, stream=stream, model="m")
    if stream and wire != "bedrock":
        return b"".join(fakes.frames(wire, body)).decode().replace("\r\n", "\n")
    return json.dumps(body, indent=1, ensure_ascii=False)


@pytest.fixture
def parse(tmp_path, capsys):
    def run(data, provider="anthropic"):
        if isinstance(data, str):
            data = data.encode()
        path = tmp_path / "reply"
        path.write_bytes(data)
        return run_command(capsys, "parse", "--provider", provider, str(path))

    return run


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_wire_gives_the_same_message(parse, provider, stream):
    status, out, _ = parse(saved(provider, stream), provider)
    message = json.loads(out)
    assert status == 0
    assert message["text"] == "Olá"
    assert message["finish_reason"] == "tool_calls"
    assert message["tool_calls"] == CALLS
    assert message["invalid_tool_calls"] == []


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: "\n\n" + text.rstrip(),
        lambda text: "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200 \r\nx-request-id: 1\r\n\r\n" + text,
    ],
    ids=["notepad", "powershell", "pasted", "curl -i"],
)
def test_a_file_reads_the_same_however_it_was_saved(parse, save, stream):
    text = saved("anthropic", stream)
    assert parse(save(text)) == parse(text)


def test_standard_input(monkeypatch, capsys):
    piped = io.BytesIO(saved("cohere", stream=True).encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert main(["parse", "-p", "cohere"]) == 0
    assert json.loads(capsys.readouterr().out)["tool_calls"] == CALLS


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_saved_error_is_reported_by_its_kind(parse, provider):
    wire = get_adapter(provider).wire
    overflow = json.dumps(fakes.render_error(wire, 400, fakes.overflow_message(wire)))
    status, out, err = parse(overflow, provider)
    assert status == 1
    assert out == ""
    assert err.startswith("toolcall parse: context_overflow: ")


@pytest.mark.parametrize(
    ("data", "status", "words"),
    [
        ("HTTP/1.1 429 Too Many Requests\r\n\r\n", 1, "rate_limit"),
        ("HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", 1, "server: <html> (HTTP 502)"),
        (saved("anthropic", True)[:600], 1, "incomplete_stream"),
        ('{"error": {"message": "\\u001b[2J"}}', 1, r"\x1b[2J"),
        (saved("anthropic")[:80], 2, "is not JSON"),
        (" \n", 2, "There is nothing in"),
        (saved("anthropic").encode("cp1252"), 2, "Save it as UTF-8"),
        ("[" * 100_000, 2, "nested too deeply"),
    ],
    ids=range(8),
)
def test_failures_and_bad_files(parse, data, status, words):
    result = parse(data)
    assert result.status == status
    assert result.out == ""
    assert words in result.err


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_wrong_provider_is_never_an_empty_success(parse, provider, stream):
    for other in PROVIDERS:
        status, out, _ = parse(saved(other, stream), provider)
        assert status != 0 or json.loads(out)["tool_calls"] == CALLS, other


def test_a_reply_cannot_drive_the_terminal(parse):
    text = "\x1b]0;title\x07\x9b2J\u202e\x7f"
    _, out, _ = parse(saved("anthropic", reply=AIMessage(text)))
    assert json.loads(out)["text"] == text
    assert out.replace("\n", "").isprintable()


def test_an_unknown_provider(parse):
    assert "Did you mean 'anthropic'?" in parse("{}", "antropic").err


def test_a_missing_file(tmp_path):
    command = [sys.executable, "-m", "toolcall.agent.cli", "parse", "-p", "openai", "gone.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == "toolcall parse: Cannot read gone.json: No such file or directory.\n"


def events_of(provider):
    return fakes.render(get_adapter(provider).wire, REPLY, stream=True, model="m")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("provider", [name for name in PROVIDERS if name != "bedrock"])
def test_a_stream_without_its_blank_lines(parse, provider, newline):
    text = saved(provider, stream=True)
    assert parse(text.replace("\n\n", "\n").replace("\n", newline), provider) == parse(text, provider)


@pytest.mark.parametrize("indent", [None, 2], ids=["JSON Lines", "jq"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_events_one_after_another(parse, provider, indent):
    lines = [event if event == "[DONE]" else json.dumps(event, indent=indent) for event in events_of(provider)]
    status, out, _ = parse("\n".join(lines), provider)
    assert status == 0
    assert json.loads(out)["tool_calls"] == CALLS


def test_a_damaged_line_is_named(parse):
    lines = [json.dumps(event) for event in events_of("anthropic")]
    lines[2] = "oops"
    status, _, err = parse("\n".join(lines))
    assert status == 2
    assert "line 3" in err


def test_lines_that_stop_early_are_a_cut_stream(parse):
    lines = [json.dumps(event) for event in events_of("anthropic")[:3]]
    assert "incomplete_stream" in parse("\n".join(lines)).err


def test_several_replies_are_not_merged(parse):
    reply = json.loads(saved("openai-chat"))
    status, _, err = parse("\n".join(json.dumps({**reply, "id": id}) for id in "ab"), "openai-chat")
    assert status == 2
    assert "2 separate replies" in err


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("actual", ["openai", "openai-chat", "anthropic", "cohere", "gemini", "bedrock"])
def test_a_reply_of_another_wire_is_bad_input_and_names_it(parse, actual, stream):
    for given in {"openai", "openai-chat", "anthropic", "cohere", "gemini", "bedrock"} - {actual}:
        status, _, err = parse(saved(actual, stream), given)
        assert status == 2, given
        assert f"Use --provider {actual}." in err, given


@pytest.mark.parametrize("text", ['{"model": "m", "messages": []}', "42", '"Hello"'])
def test_json_that_is_no_reply_is_bad_input(parse, text):
    assert parse(text).status == 2


@pytest.mark.parametrize("provider", PROVIDERS)
def test_quoted_token_counts_are_added_as_numbers(parse, provider):
    text = saved(provider)
    quoted = re.sub(r'(?i)(token\w*": )(\d+)', r'\1"\2"', text)
    assert quoted != text
    assert parse(quoted, provider) == parse(text, provider)


def test_an_infinite_token_count_is_no_crash(parse):
    text = re.sub(r'("input_tokens": )\d+', r"\1Infinity", saved("anthropic"))
    assert "not in this provider's format" in parse(text).err


@pytest.mark.parametrize("first_line", ["```json", "// The reply"])
def test_what_is_not_json_is_quoted(parse, first_line):
    assert f"at {first_line!r}" in parse(f"{first_line}\n{saved('anthropic')}").err
