"""Gemini's `generateContent`, on the Gemini API and on Vertex AI."""

import base64

from toolcall._internal.json import JSON, omit, without_none
from toolcall.errors import ProviderError
from toolcall.messages.content import Block
from toolcall.messages.types import FinishReason
from toolcall.wire import Adapter, Decoder, Part, Profile, Prompt, Reply, failure

from . import strict
from .partial_args import PartialArguments

_FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
FINISH: dict[str, FinishReason] = {
    "STOP": "stop",
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), "length"),
    **dict.fromkeys((*_FILTERED, *(f"IMAGE_{reason}" for reason in _FILTERED)), "content_filter"),
}
THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192}
PLACEHOLDER_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()


class GeminiDecoder(Decoder):
    """Reads `candidates[0]`. Each event of a stream is a small reply, and the finish reason is the only end marker."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._open: tuple[Part, PartialArguments] | None = None
        self._closing: JSON | None = None

    def whole(self, body: JSON) -> None:
        """Read a response."""
        if not body.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            raise failure(body)
        self.event(body)

    def event(self, event: JSON) -> None:
        """Read a partial response."""
        reply = self.reply
        if reply.ended and reply.calls and event == self._closing:  # Calls without ids would pass for new ones.
            return
        self._closing = event
        reply.id = reply.id or event.get("responseId")
        reply.metadata["model_name"] = event.get("modelVersion") or reply.metadata.get("model_name")
        for candidate in event.get("candidates") or ():
            if not candidate.get("index"):
                for part in (candidate.get("content") or {}).get("parts") or ():
                    self._part(part)
                self._finish(candidate)
        if blocked := (event.get("promptFeedback") or {}).get("blockReason"):
            reply.stop(blocked, {blocked: "content_filter"})
            reply.ended = True
        if (usage := event.get("usageMetadata")) and usage.get("promptTokenCount") is not None:
            given = usage["promptTokenCount"] + (usage.get("toolUsePromptTokenCount") or 0)
            thoughts = usage.get("thoughtsTokenCount")
            made = (usage.get("candidatesTokenCount") or 0) + (thoughts or 0)
            reply.count(given, made, read=usage.get("cachedContentTokenCount"), reasoning=thoughts)

    def _finish(self, candidate: JSON) -> None:
        if "finish_reason" in candidate:
            raise ValueError("the fields are in snake_case: pass the SDK's object, or dump it with by_alias=True")
        reason = candidate.get("finishReason")
        if reason in (None, "", "FINISH_REASON_UNSPECIFIED"):
            return
        detail = f"{reason}. {candidate.get('finishMessage', '')}".strip()
        if reason in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"):
            raise ProviderError(f"The provider rejected its model's tool call: {detail:.1000}", "malformed_tool_call")
        if reason == "MISSING_THOUGHT_SIGNATURE":
            raise ProviderError(f"The provider refused the history: {detail:.1000}", "bad_request")
        self.reply.stop(reason, FINISH)
        self.reply.ended = True

    def _part(self, part: JSON) -> None:
        if None in part.values():
            part = without_none(**part)
        signed = {"thoughtSignature": part["thoughtSignature"]} if part.get("thoughtSignature") else None
        if "functionCall" in part:
            self._call(part["functionCall"] or {}, signed)
        elif "text" not in part:
            if part:  # A signature alone is not a block that the model wrote.
                self.reply.add("native", native=part).closed = bool(omit(part, "thought", "thoughtSignature"))
        elif part["text"] or signed:
            kind = "reasoning" if part.get("thought") else "text"
            last = self.reply.parts[-1] if self.reply.parts else None
            if last is None or last.kind != kind or (signed and last.native):
                if not part["text"]:
                    self.reply.add("native", native=part)
                    return
                last = self.reply.add(kind, native={} if kind == "reasoning" else None)
            self.reply.write(last, part["text"])
            last.native = signed or last.native

    def _call(self, given: JSON, signed: JSON | None) -> None:
        reply = self.reply
        if (given.get("name") or (self._open is None and "args" in given)) and not self._continues(given):
            call = reply.add_call(given.get("id"), given.get("name"), given.get("args"), signed)
            self._open = call, PartialArguments(given.get("args"))
        if self._open is None:
            return
        call, arguments = self._open
        call.native, call.cut_off = signed or call.native, True
        for argument in given.get("partialArgs") or ():
            reply.write(call, arguments.add(argument))
        if not given.get("willContinue"):
            if closing := arguments.closing_text():
                reply.write(call, closing)
                reply.rewrite(call, arguments.whole())
            elif given.get("args") and not call.pieces:
                reply.write_arguments(call, given["args"])
            call.cut_off, call.closed, self._open = not arguments.complete, True, None

    def _continues(self, given: JSON) -> bool:
        """Whether a piece only restates the open call's name. As a call of its own, it would lack arguments."""
        if self._open is None or given.get("args") or (given.get("willContinue") and not given.get("partialArgs")):
            return False
        call = self._open[0]
        return given["name"] == call.name and given.get("id") in (None, "", call.given_id)


class GeminiAdapter(Adapter):
    """`POST models/{model}:generateContent`."""

    wire = "gemini"
    path = "models/{model}:generateContent"
    decoder = GeminiDecoder
    profile = Profile(
        max_input_tokens=1_048_576,
        max_tools=512,
        tool_name="[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
        call_id="[A-Za-z0-9_-]{1,64}",
        parallel_switch=False,
        strict=strict.GEMINI,
        provider_tools="(google|url|enterprise|retrieval).*|code_?[eE]xecution|fileSearch|computerUse",
        dropped_keywords=("const", "examples", "discriminator", "exclusiveMinimum", "exclusiveMaximum"),
        structured_output=True,
        media="(image|audio|video)/.*|application/pdf",
        media_urls=".*",
        result_media="image/(png|jpeg|webp)|application/pdf",
        settings={
            "temperature": "generationConfig.temperature",
            "top_p": "generationConfig.topP",
            "top_k": "generationConfig.topK",
            "max_tokens": "generationConfig.maxOutputTokens",
            "stop": "generationConfig.stopSequences",
            "seed": "generationConfig.seed",
            "reasoning_effort": "",
        },
        wire={"signatures": True},
    )

    def build(self, prompt: Prompt) -> JSON:
        """The request body. The model's name goes in the URL."""
        contents = []
        for role, blocks in prompt.turns:
            parts = [part for block in blocks if (part := _part(block))]
            if len(parts) < len(blocks):
                prompt.notes.note("reasoning", "Reasoning without a signature is left out.")
            first_call = next((part for part in parts if "functionCall" in part), None) if role == "assistant" else None
            if first_call and "thoughtSignature" not in first_call and prompt.profile.wire.get("signatures"):
                first_call["thoughtSignature"] = PLACEHOLDER_SIGNATURE
                prompt.notes.note("signature", "Calls that this provider did not sign carry its placeholder signature.")
            contents.append({"role": "model" if role == "assistant" else "user", "parts": parts})
        config: JSON = {}
        if prompt.output:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": prompt.output.parameters}
        if effort := prompt.reasoning_effort:
            level = {"none": "minimal", "xhigh": "high", "max": "high"}.get(effort, effort)
            budget = {"thinkingBudget": THINKING_BUDGETS.get(effort, 24576)}
            thinking = budget if prompt.profile.wire.get("thinking_budget") else {"thinkingLevel": str(level).upper()}
            config["thinkingConfig"] = {**thinking, "includeThoughts": effort != "none"}
        return without_none(
            systemInstruction={"parts": [{"text": block["text"]} for block in prompt.system]}
            if prompt.system
            else None,
            contents=contents,
            **_tools(prompt),
            generationConfig=config or None,
        )


def _tools(prompt: Prompt) -> JSON:
    tools = prompt.tools
    if not tools.functions:
        if tools.choice == "any":
            prompt.notes.note("tool_choice", "A provider-side tool cannot be forced here.", lossy=True)
        return {"tools": None if tools.choice == "none" else tools.provider_tools or None}
    others = tools.provider_tools
    if others and not prompt.profile.wire.get("mixes_tools", True):
        others = []
        prompt.notes.note("provider_tool", "This model takes no provider-side tools beside functions.", lossy=True)
    strict_auto = "VALIDATED" if tools.functions[0].strict else tools.choice and "AUTO"
    config = without_none(
        mode={"any": "ANY", "named": "ANY", "none": "NONE"}.get(tools.choice or "", strict_auto),
        allowedFunctionNames=tools.chosen and [tools.chosen],
        streamFunctionCallArguments=(prompt.stream and prompt.profile.wire.get("stream_arguments")) or None,
    )
    declarations = {"functionDeclarations": [tool.function("parametersJsonSchema") for tool in tools.functions]}
    return {
        "tools": [declarations, *others],
        "toolConfig": {"functionCallingConfig": config} if config else None,
    }


def _part(block: Block) -> JSON | None:
    kind, native = block["type"], block.get("native", {})
    if kind == "text":
        return {"text": block["text"], **native}
    if kind == "tool_call":
        return {"functionCall": omit(block, "type", "native"), **native}
    if kind == "tool_result":
        # As text, since a `$ref` key in a structured response is refused.
        text = "\n\n".join(part["text"] for part in block["content"] if part["type"] == "text")
        response = {"error" if block["is_error"] else "output": text}
        media = [_part(part) for part in block["content"] if part["type"] != "text"] or None
        return {"functionResponse": without_none(id=block["id"], name=block["name"], response=response, parts=media)}
    if kind == "reasoning":
        return {"text": block["reasoning"], "thought": True, **native} if native else None
    if kind == "native":
        return dict(native)
    if "base64" in block:
        return {"inlineData": {"mimeType": block["mime_type"], "data": block["base64"]}}
    return {"fileData": {"mimeType": block["mime_type"], "fileUri": block["url"]}}
