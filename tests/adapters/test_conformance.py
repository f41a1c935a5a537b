"""The conformance suite on every built-in provider, and on a wire that toolcall has never heard of."""

import json

import pytest

from toolcall.testing.conformance import AdapterConformance, Sent
from toolcall.wire import Adapter, Decoder, Profile, Provider, register_provider
from toolcall.wire.registry import providers


def text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def blocks(turns, role, key="content"):
    return [block for turn in turns if turn["role"] == role for block in turn[key]]


def prefixed(call_id, output):
    """A wire without an error flag says it in the text."""
    return call_id, output.removeprefix("Error: "), output.startswith("Error: ")


class Chat(AdapterConformance):
    choices = {None: "auto", "auto": "auto", "required": "any", "none": "none"}

    def read(self, body):
        turns = body["messages"]
        choice = body.get("tool_choice")
        tools = [tool["function"] for tool in body.get("tools", ()) if tool["type"] == "function"]
        calls = [call for turn in turns for call in turn.get("tool_calls", ()) if call["type"] == "function"]
        assert sum("tool_calls" in turn for turn in turns) == bool(calls), "parallel calls share one turn"
        return Sent(
            system=turns[0]["content"] if turns[0]["role"] == "system" else "",
            user=[text(turn["content"]) for turn in turns if turn["role"] == "user"],
            tools={tool["name"]: (tool["description"], tool["parameters"]) for tool in tools},
            tool_choice=choice["function"]["name"] if isinstance(choice, dict) else self.choices[choice],
            calls=[(c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls],
            results=[prefixed(turn["tool_call_id"], turn["content"]) for turn in turns if turn["role"] == "tool"],
        )


class TestOpenAI(AdapterConformance):
    model = "openai"

    def read(self, body):
        items = body["input"]
        choice = body.get("tool_choice")
        calls = [item for item in items if item.get("type") == "function_call"]
        assert all(tool["strict"] is False for tool in body.get("tools", ())), "left out, it would mean strict"
        return Sent(
            system=text(items[0]["content"]) if items[0].get("role") == "system" else "",
            user=[text(item["content"]) for item in items if item.get("role") == "user"],
            tools={tool["name"]: (tool["description"], tool["parameters"]) for tool in body.get("tools", ())},
            tool_choice=choice["name"] if isinstance(choice, dict) else Chat.choices[choice],
            calls=[(call["call_id"], call["name"], json.loads(call["arguments"])) for call in calls],
            results=[prefixed(i["call_id"], i["output"]) for i in items if i.get("type") == "function_call_output"],
        )


class TestAnthropic(AdapterConformance):
    model = "anthropic"

    def read(self, body):
        user = blocks(body["messages"], "user")
        choice = body.get("tool_choice", {"type": "auto"})
        results = [block for block in user if block["type"] == "tool_result"]
        return Sent(
            system=text(body.get("system", "")),
            user=[block["text"] for block in user if block["type"] == "text"],
            tools={tool["name"]: (tool["description"], tool["input_schema"]) for tool in body.get("tools", ())},
            tool_choice=choice["name"] if choice["type"] == "tool" else choice["type"],
            calls=[(block["id"], block["name"], block["input"]) for block in blocks(body["messages"], "assistant")],
            results=[(r["tool_use_id"], text(r["content"]), r.get("is_error", False)) for r in results],
        )


class TestGemini(AdapterConformance):
    model = "gemini"

    def read(self, body):
        user = blocks(body["contents"], "user", "parts")
        config = body.get("toolConfig", {}).get("functionCallingConfig", {})
        (choice,) = config.get("allowedFunctionNames", [config.get("mode", "AUTO").lower()])
        assert "allowedFunctionNames" not in config or config["mode"] == "ANY"
        tools = [tool for group in body.get("tools", ()) for tool in group["functionDeclarations"]]
        calls = [part["functionCall"] for part in blocks(body["contents"], "model", "parts") if "functionCall" in part]
        results = [part["functionResponse"] for part in user if "functionResponse" in part]
        assert [result["name"] for result in results] == [call["name"] for call in calls]
        return Sent(
            system=text(body.get("systemInstruction", {"parts": []})["parts"]),
            user=[part["text"] for part in user if "text" in part],
            tools={tool["name"]: (tool["description"], tool["parametersJsonSchema"]) for tool in tools},
            tool_choice=choice,
            calls=[(call["id"], call["name"], call["args"]) for call in calls],
            results=[
                (result["id"], output, {"output": False, "error": True}[key])
                for result in results
                for key, output in result["response"].items()
            ],
        )


class TestBedrock(AdapterConformance):
    model = "bedrock"
    tool_choices = ("any", "named")

    def read(self, body):
        user = blocks(body["messages"], "user")
        config = body.get("toolConfig", {})
        ((mode, named),) = config.get("toolChoice", {"auto": {}}).items()
        tools = [tool["toolSpec"] for tool in config.get("tools", ())]
        calls = [block["toolUse"] for block in blocks(body["messages"], "assistant")]
        results = [block["toolResult"] for block in user if "toolResult" in block]
        return Sent(
            system=text(body.get("system", "")),
            user=[block["text"] for block in user if "text" in block],
            tools={tool["name"]: (tool["description"], tool["inputSchema"]["json"]) for tool in tools},
            tool_choice=named["name"] if mode == "tool" else mode,
            calls=[(call["toolUseId"], call["name"], call["input"]) for call in calls],
            results=[(r["toolUseId"], text(r["content"]), r.get("status") == "error") for r in results],
        )


class TestVertex(TestGemini):
    model = "vertex"


class TestMistral(Chat):
    model = "mistral"
    choices = {**Chat.choices, "any": "any"}


class TestCohere(Chat):
    model = "cohere"
    tool_choices = ("any", "none")
    choices = {None: "auto", "REQUIRED": "any", "NONE": "none"}


class TestOpenAIChat(Chat):
    model = "openai-chat"


class TestAzure(Chat):
    model = "azure"


class TestAzureChat(Chat):
    model = "azure-chat"


class TestAzureResponses(TestOpenAI):
    model = "azure-responses"


class TestGroq(Chat):
    model = "groq"


class TestFireworks(Chat):
    model = "fireworks"


class TestTogether(Chat):
    model = "together"


class TestDeepSeek(Chat):
    model = "deepseek"
    tool_choices = ("none",)  # It thinks by default, and cannot be forced while it does.


class TestXai(Chat):
    model = "xai"


class TestOpenRouter(Chat):
    model = "openrouter"


class TestCerebras(Chat):
    model = "cerebras"


class TestMoonshot(Chat):
    model = "moonshot"
    tool_choices = ("none",)


class TestZai(Chat):
    model = "zai"
    tool_choices = ()


class TestOllama(Chat):
    model = "ollama"
    tool_choices = ()


class TestVllm(Chat):
    model = "vllm"


class TestLlamaCpp(Chat):
    model = "llamacpp"
    tool_choices = ("any",)


def over_http(suites):
    """Return the suite of each provider that needs no SDK again, with `transport="http"`."""
    return {
        f"{name}OverHttp": type(f"{name}OverHttp", (suite,), {"transport": "http"})
        for name, suite in suites.items()
        if name.startswith("Test") and suite.model != "bedrock"
    }


globals().update(over_http(globals()))


def test_no_built_in_provider_is_left_out():
    covered = {suite.model for name, suite in globals().items() if name.startswith("Test")}
    assert set(providers()) <= covered


class LedgerDecoder(Decoder):
    def whole(self, body):
        for line in body["lines"]:
            self.event(line)

    def event(self, event):
        if "say" in event:
            self.reply.extend("text", event["say"])
        elif "do" in event:
            self.reply.add_call(event["ref"], event["do"], event["with"])
        else:
            self.reply.stop(event["end"], {"done": "stop", "full": "length"})
            self.reply.ended = True


class LedgerAdapter(Adapter):
    """An invented wire, built from public names as an outside author would."""

    wire = "ledger"
    path = "/talk"
    profile = Profile()
    decoder = LedgerDecoder

    def build(self, prompt):
        return {
            "brief": text(prompt.system),
            "lines": [block for turn in prompt.turns for block in turn.blocks],
            "verbs": {tool.name: [tool.description, tool.parameters] for tool in prompt.tools.functions},
            "must": prompt.tools.chosen or prompt.tools.choice,
        }


class TestNewWire(AdapterConformance):
    model = "ledger:one"

    @pytest.fixture(autouse=True)
    def registered(self):
        register_provider(Provider("ledger", LedgerAdapter))
        yield
        del providers()["ledger"]

    def read(self, body):
        lines = body["lines"]
        return Sent(
            system=body["brief"],
            user=[line["text"] for line in lines if line["type"] == "text"],
            tools={name: tuple(verb) for name, verb in body["verbs"].items()},
            tool_choice=body["must"] or "auto",
            calls=[(line["id"], line["name"], line["args"]) for line in lines if line["type"] == "tool_call"],
            results=[(line["id"], text(line["content"]), line["is_error"]) for line in lines if "is_error" in line],
        )

    def render(self, reply, stream):
        calls = [*reply.tool_calls, *reply.invalid_tool_calls]
        lines = [{"say": reply.text}, *({"do": c["name"], "ref": c["id"], "with": c["args"]} for c in calls)]
        lines.append({"end": "full" if reply.finish_reason == "length" else "done"})
        return lines if stream else {"lines": lines}

    def test_the_suite_fails_an_adapter_that_loses_the_system_prompt(self, monkeypatch):
        build = LedgerAdapter.build
        monkeypatch.setattr(LedgerAdapter, "build", lambda self, prompt: {**build(self, prompt), "brief": ""})
        with pytest.raises(AssertionError):
            self.test_two_turns_with_parallel_calls(stream=False, blocking=True)
