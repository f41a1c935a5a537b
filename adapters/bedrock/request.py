"""Builds a Converse request."""

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.messages.content import Block
from toolcall.wire import Adapter, Profile, Prompt, WireTool
from toolcall.wire.profile import NOTHING

from ..anthropic.thinking import sampling_refused_while_thinking, thinking_fields, thinks_on_a_budget
from ..anthropic.turns import add_turn
from ..facts import amazon, anthropic
from ..facts.common import levels
from ..facts.wires import BedrockFacts, bedrock_facts
from .formats import document_format, document_name, is_run_by_provider, text_content
from .history import BedrockHistory
from .stream import BedrockDecoder

_DEFAULT_TTL = "5m"


class BedrockAdapter(Adapter):
    """`POST /model/{model}/converse`."""

    wire = "bedrock"
    path = "/model/{model}/converse"
    decoder = BedrockDecoder
    history_format = BedrockHistory
    profile = Profile(
        call_id="[A-Za-z0-9_-]{1,64}",
        kimi_call_id="[A-Za-z0-9_.:-]{1,64}",  # All that botocore's `ToolUseId` allows.
        tool_choices=("any", "named"),
        parallel_switch=False,
        strict=anthropic.STRICT,
        provider_tools="systemTool",
        history_needs_tools=True,
        media=amazon.IMAGES_AND_DOCUMENTS,
        media_urls=NOTHING,
        settings={
            "temperature": "inferenceConfig.temperature",
            "top_p": "inferenceConfig.topP",
            "max_tokens": "inferenceConfig.maxTokens",
            "stop": "inferenceConfig.stopSequences",
            "reasoning_effort": "outputConfig.effort",
        },
        reasoning_levels=levels("low", "max"),
        wire=BedrockFacts(output_must_be_strict=True),
    )

    def reasoning_is_on(self, options: JSON, profile: Profile) -> bool:
        """Return whether Claude's manual thinking is on, which `profile.while_reasoning` describes."""
        return thinks_on_a_budget(options, profile, _own_fields(options))

    def profile_for(self, options: JSON, profile: Profile) -> Profile:
        """Return the facts for one request. Adaptive thinking allows a forced tool, but limits sampling."""
        profile = super().profile_for(options, profile)
        if not bedrock_facts(profile)["claude"] or not profile.reasoning_levels:
            return profile
        refused = sampling_refused_while_thinking(options, _own_fields(options))
        if not refused:
            return profile
        return profile.but({"settings": dict.fromkeys(refused)})

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body. The model's name goes in the URL."""
        facts = bedrock_facts(prompt.profile)
        messages = _MessageBuilder(prompt).messages()
        system: list[JSON] = [{"text": block["text"]} for block in prompt.system]

        ttl = prompt.options.get("prompt_cache")
        if ttl and facts["cache_marks"]:
            _add_cache_point(system, ttl)
            _add_cache_point(messages[-1]["content"], ttl)

        body = without_none(system=system or None, messages=messages, toolConfig=_tool_config(prompt))
        if facts["claude"]:
            thinking = thinking_fields(prompt)
            if thinking:
                body["additionalModelRequestFields"] = thinking
        if prompt.output:
            body["outputConfig"] = _output_config(prompt.output)
        return body


def _own_fields(options: JSON) -> JSON:
    """Return the fields for the model's own vendor that the caller has passed in `extra_body`."""
    extra_body = options.get("extra_body") or {}
    fields: JSON = extra_body.get("additionalModelRequestFields", {})
    return fields


def _add_cache_point(blocks: list[JSON], ttl: str) -> None:
    if not blocks:
        return
    point = {"type": "default"}
    if ttl != _DEFAULT_TTL:
        point["ttl"] = ttl
    blocks.append({"cachePoint": point})


def _output_config(output: WireTool) -> JSON:
    schema = {"name": output.name, "schema": dumps(output.parameters)}
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}


def _tool_config(prompt: Prompt) -> JSON | None:
    tools = prompt.tools
    definitions = [_function_tool(tool) for tool in tools.functions]
    definitions += tools.provider_tools
    if not definitions:
        return None
    config: JSON = {"tools": definitions}
    if tools.choice == "any":
        config["toolChoice"] = {"any": {}}
    elif tools.choice == "named":
        config["toolChoice"] = {"tool": {"name": tools.chosen}}
    return config


def _function_tool(tool: WireTool) -> JSON:
    spec = tool.function("inputSchema")
    spec["inputSchema"] = {"json": tool.parameters}
    if tool.strict:
        spec["strict"] = True
    return {"toolSpec": spec}


class _MessageBuilder:
    """Builds the messages of one request. It numbers the documents, since their names must differ."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._results_have_status = bedrock_facts(prompt.profile)["result_status"]
        self._document_count = 0

    def messages(self) -> list[JSON]:
        messages: list[JSON] = []
        reply_goes_on = False
        for role, blocks in self._prompt.turns:
            if role == "assistant" and reply_goes_on:
                messages[-1]["content"] += self._content(blocks)
                reply_goes_on = False
                continue
            if role == "tool":
                blocks = self._after_providers_results(blocks, messages[-1])
            reply_goes_on = not blocks
            if reply_goes_on:
                continue
            content = self._content(blocks)
            self._add_text_beside_document(content)
            self._part_document_from_results(messages, content)
            add_turn(messages, role, content)
        return messages

    def _after_providers_results(self, results: list[Block], reply: JSON) -> list[Block]:
        """Put the results of imported calls that the provider ran back in their reply, and return the others."""
        others = []
        for result in results:
            if not is_run_by_provider(result.get("call", {})):
                others.append(result)
                continue
            block = self._tool_result(result)
            block["toolResult"] |= without_none(type=result["call"]["native"].get("result"))
            reply["content"].append(block)
        return others

    def _part_document_from_results(self, messages: list[JSON], content: list[JSON]) -> None:
        """Add an assistant's turn if `content` has a document that would otherwise join a turn of results."""
        if not messages or bedrock_facts(self._prompt.profile)["documents_beside_results"]:
            return
        follows_results = any("toolResult" in block for block in messages[-1]["content"])
        if follows_results and any("document" in block for block in content):
            add_turn(messages, "assistant", [{"text": "OK."}])
            self._prompt.notes.note("turn_order", "The assistant turn 'OK.' is added between results and a document.")

    def _add_text_beside_document(self, content: list[JSON]) -> None:
        has_document = any("document" in block for block in content)
        if has_document and not any("text" in block for block in content):
            content.append({"text": "See the attached document."})
            self._prompt.notes.note("media", "A sentence is added beside a document, which is refused without text.")

    def _content(self, blocks: list[Block]) -> list[JSON]:
        content = []
        for block in blocks:
            built = self._block(block)
            if built:
                content.append(built)
        return content

    def _block(self, block: Block) -> JSON | None:
        """Return a block in Bedrock's form, or `None` if it has to be left out."""
        match block["type"]:
            case "text":
                return text_content(block)
            case "tool_call":
                call = {"toolUseId": block["id"], "name": block["name"], "input": block["args"]}
                return {"toolUse": call | omit(block.get("native", {}), "result")}
            case "tool_result":
                return self._tool_result(block)
            case "reasoning":
                return self._reasoning(block)
            case "native":
                return dict(block.get("native", {}))
            case _:
                return self._attachment(block)

    def _tool_result(self, block: Block) -> JSON:
        content = self._content(block["content"])
        result = {"toolUseId": block["id"], "content": content}
        if block["is_error"]:
            if self._results_have_status:
                result["status"] = "error"
            else:
                content.insert(0, {"text": "Error:"})
        return {"toolResult": result}

    def _reasoning(self, block: Block) -> JSON | None:
        native = block.get("native")
        if not native:
            self._prompt.notes.note("reasoning", "Reasoning without a signature is left out.")
            return None
        if "redactedContent" in native:
            return {"reasoningContent": native}
        return {"reasoningContent": {"reasoningText": {"text": block["reasoning"], **native}}}

    def _attachment(self, block: Block) -> JSON:
        source = {"bytes": block["base64"]}
        mime_type = block["mime_type"]
        if mime_type.startswith("image/"):
            return {"image": {"format": mime_type.removeprefix("image/"), "source": source}}
        self._document_count += 1
        name = document_name(block.get("filename", "document"), self._document_count)
        return {"document": {"format": document_format(mime_type), "name": name, "source": source}}
