"""Amazon Bedrock Converse. Binary fields are base64 text here, as on the wire."""

import base64
import mimetypes
import re
from contextlib import suppress
from copy import deepcopy
from itertools import count
from typing import Any

from toolcall._internal.json import JSON, dumps, omit, without_none
from toolcall.errors import ProviderError
from toolcall.messages.arguments import parse_arguments
from toolcall.messages.content import Block
from toolcall.messages.types import FinishReason
from toolcall.wire import Adapter, Decoder, Part, Profile, Prompt, Reply, failure

from . import strict
from .anthropic import thinking_fields, thinks_on_a_budget

FINISH: dict[str, FinishReason] = {
    **dict.fromkeys(("end_turn", "tool_use", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("guardrail_intervened", "content_filtered", "refusal"), "content_filter"),
}
_DOCUMENTS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}


class BedrockDecoder(Decoder):
    """Reads content blocks. A stream starts only the blocks of tools; others begin with their first delta."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._parts: dict[Any, Part] = {}
        self._prose: dict[Any, Part] = {}  # Kept apart, so that text can never land in a call's arguments.

    def whole(self, body: JSON) -> None:
        """Read a response."""
        if "message" not in (body.get("output") or {}):
            raise failure(body)
        for block in body["output"]["message"].get("content") or ():
            self._start(block).closed = True
        self._stop(body)
        self._usage(body)

    def event(self, event: JSON) -> None:
        """Read an event."""
        for kind, fields in event.items():
            if kind == "contentBlockDelta":
                self._delta(fields.get("contentBlockIndex"), fields["delta"])
            elif kind == "contentBlockStart" and fields.get("start"):
                part, use = self._parts.get(fields.get("contentBlockIndex")), fields["start"].get("toolUse") or {}
                if not (part and part.just_began(use.get("toolUseId"))):
                    self._parts[fields.get("contentBlockIndex")] = self._start(fields["start"])
                else:
                    self.reply.write_arguments(part, use.get("input") or None)
            elif kind == "contentBlockStop":
                self._prose.pop(fields.get("contentBlockIndex"), None)
                if part := self._parts.get(fields.get("contentBlockIndex")):
                    part.closed = True
            elif kind == "messageStop":
                self._stop(fields)
                self.reply.ended = True
            elif kind == "metadata":
                self._usage(fields)
            elif kind.endswith("Exception"):
                raise failure({"type": kind, **fields})

    def close(self) -> None:
        """Put a provider-side tool's streamed input where a whole reply has it."""
        self.reply.parts[:] = [part for part in self.reply.parts if part.kind != "native" or part.native]
        self.reply.require_ends()
        for part in self.reply.parts:
            if part.native and "toolUse" in part.native:
                with suppress(ValueError):
                    part.native["toolUse"].setdefault("input", parse_arguments(part.text))

    def _start(self, block: JSON) -> Part:
        if "text" in block:
            return self.reply.add("text", block["text"])
        if "citationsContent" in block:
            return self.reply.add(
                "text", "".join(p.get("text", "") for p in block["citationsContent"].get("content", ()))
            )
        if thought := block.get("reasoningContent"):
            fields = thought.get("reasoningText", thought)
            return self.reply.add("reasoning", fields.get("text"), omit(fields, "text"))
        if (use := block.get("toolUse")) and use.get("type") != "server_tool_use":
            return self.reply.add_call(use.get("toolUseId"), use.get("name"), use.get("input"))
        # boto3 keeps only the name of a block that it does not know, and that cannot be sent back.
        return self.reply.add("native", native=deepcopy(omit(block, "SDK_UNKNOWN_MEMBER")))

    def _delta(self, index: Any, delta: JSON) -> None:
        part = self._prose.get(index)
        if "toolUse" in delta:
            self.reply.write_arguments(self._parts[index], delta["toolUse"].get("input"))
        elif "text" in delta:
            self._prose[index] = part = part if part and part.kind == "text" else self.reply.add("text")
            self.reply.write(part, delta["text"])
        elif thought := delta.get("reasoningContent"):
            self._prose[index] = part = part if part and part.kind == "reasoning" else self.reply.add("reasoning")
            self.reply.write(part, thought.get("text"))
            native = part.native = part.native or {}
            if "signature" in thought:
                native["signature"] = native.get("signature", "") + thought["signature"]
            if "redactedContent" in thought:
                data = b"".join(base64.b64decode(holder.get("redactedContent", "")) for holder in (native, thought))
                native["redactedContent"] = base64.b64encode(data).decode()
        elif "toolResult" in delta and (part := self._parts.get(index)) and part.native:
            part.native["toolResult"].setdefault("content", []).extend(delta["toolResult"])

    def _stop(self, fields: JSON) -> None:
        if (reason := fields.get("stopReason")) in ("malformed_tool_use", "malformed_model_output"):
            raise ProviderError(f"The provider rejected its model's output: {reason}.", "malformed_tool_call")
        self.reply.stop(reason, FINISH)

    def _usage(self, fields: JSON) -> None:
        if usage := fields.get("usage"):
            read, written = usage.get("cacheReadInputTokens"), usage.get("cacheWriteInputTokens")
            given = usage.get("inputTokens", 0) + (read or 0) + (written or 0)
            self.reply.count(given, usage.get("outputTokens"), read=read, written=written)


class BedrockAdapter(Adapter):
    """`POST /model/{model}/converse`."""

    wire = "bedrock"
    path = "/model/{model}/converse"
    decoder = BedrockDecoder
    profile = Profile(
        call_id="[A-Za-z0-9_-]{1,64}",
        tool_choices=("any", "named"),
        parallel_switch=False,
        strict=strict.ANTHROPIC,
        provider_tools="systemTool",
        history_needs_tools=True,
        media="|".join(["image/(png|jpeg|gif|webp)", *map(re.escape, _DOCUMENTS)]),
        media_urls="(?!)",
        settings={
            "temperature": "inferenceConfig.temperature",
            "top_p": "inferenceConfig.topP",
            "max_tokens": "inferenceConfig.maxTokens",
            "stop": "inferenceConfig.stopSequences",
            "reasoning_effort": "outputConfig.effort",
        },
        wire={"output_must_be_strict": True},
    )

    def reasoning_is_on(self, options: JSON, profile: Profile) -> bool:
        """Only Claude's manual thinking changes what a model accepts."""
        native = (options.get("extra_body") or {}).get("additionalModelRequestFields", {})
        return thinks_on_a_budget(options, profile, native)

    def build(self, prompt: Prompt) -> JSON:
        """The request body. The model's name goes in the URL."""
        facts, speller = prompt.profile.wire, _Speller(prompt)
        messages: list[JSON] = []
        for role, blocks in prompt.turns:
            content = [spelt for block in blocks if (spelt := speller.block(block))]
            if any("document" in block for block in content) and not any("text" in block for block in content):
                content.append({"text": "See the attached document."})
                prompt.notes.note("media", "A sentence is added beside a document, which is refused without text.")
            if role == "user" and messages and messages[-1]["role"] == "user":
                messages[-1]["content"] += content
            else:
                messages.append({"role": "assistant" if role == "assistant" else "user", "content": content})
        system: list[JSON] = [{"text": block["text"]} for block in prompt.system]
        if (ttl := prompt.options.get("prompt_cache")) and facts.get("cache_marks"):
            for blocks in filter(None, (system, messages[-1]["content"])):
                blocks.append({"cachePoint": without_none(type="default", ttl=ttl if ttl != "5m" else None)})
        body = without_none(system=system or None, messages=messages, toolConfig=_tool_config(prompt))
        if facts.get("claude") and (thinking := thinking_fields(prompt)):
            body["additionalModelRequestFields"] = thinking
        if prompt.output:
            schema = {"name": prompt.output.name, "schema": dumps(prompt.output.parameters)}
            body["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}
        return body


def _tool_config(prompt: Prompt) -> JSON | None:
    tools = prompt.tools
    specs = [
        {
            "toolSpec": tool.function("inputSchema")
            | {"inputSchema": {"json": tool.parameters}}
            | ({"strict": True} if tool.strict else {})
        }
        for tool in tools.functions
    ]
    choice = {"any": {"any": {}}, "named": {"tool": {"name": tools.chosen}}}.get(tools.choice or "")
    return (
        without_none(tools=specs + tools.provider_tools, toolChoice=choice) if specs or tools.provider_tools else None
    )


class _Speller:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt = prompt
        self.documents = count(1)  # Their names must differ within a request.

    def block(self, block: Block) -> JSON | None:
        kind, native = block["type"], block.get("native", {})
        if kind == "text":
            return {"text": block["text"]}
        if kind == "tool_call":
            return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["args"]}}
        if kind == "tool_result":
            result = {"toolUseId": block["id"], "content": [self.block(part) for part in block["content"]]}
            if block["is_error"] and self.prompt.profile.wire.get("result_status", True):
                result["status"] = "error"
            elif block["is_error"]:
                result["content"].insert(0, {"text": "Error:"})
            return {"toolResult": result}
        if kind == "reasoning":
            if not native:
                self.prompt.notes.note("reasoning", "Reasoning without a signature is left out.")
                return None
            signed = {"reasoningText": {"text": block["reasoning"], **native}}
            return {"reasoningContent": native if "redactedContent" in native else signed}
        if kind == "native":
            return dict(native)
        source, mime_type = {"bytes": block["base64"]}, block["mime_type"]
        if mime_type.startswith("image/"):
            return {"image": {"format": mime_type.removeprefix("image/"), "source": source}}
        name = " ".join(
            [*re.findall(r"[A-Za-z0-9]+", block.get("filename", "document")[:100]), str(next(self.documents))]
        )
        extension = _DOCUMENTS.get(mime_type) or (mimetypes.guess_extension(mime_type) or "")[1:]
        return {"document": {"format": extension, "name": name, "source": source}}
