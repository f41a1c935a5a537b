"""Builds a request for Gemini's `generateContent`."""

import base64

from toolcall._internal.json import JSON, omit, without_none
from toolcall.messages.content import Block
from toolcall.tools.actions import gemini_computer
from toolcall.wire import Adapter, ClientTool, Profile, Prompt, Turn

from ..facts import google
from ..facts.wires import GeminiFacts, gemini_facts
from .attachments import attachment
from .computer import complete_results, read_declaration
from .history import GeminiHistory
from .reply import GeminiDecoder

THINKING_BUDGETS = {"none": 0, "minimal": 512, "low": 2048, "medium": 8192}
_LARGEST_BUDGET = 24576
PLACEHOLDER_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()
# The fields of the SDK's `Tool`. The API takes each in camel case or in snake case.
_PROVIDER_TOOLS = (
    "(google|url|enterprise|retrieval).*|code_?[eE]xecution|file_?[sS]earch|computer_?[uU]se|mcp_?[sS]ervers"
    "|(parallel|exa)_?[aA]i_?[sS]earch"
)


class GeminiAdapter(Adapter):
    """`POST models/{model}:generateContent`."""

    wire = "gemini"
    path = "models/{model}:generateContent"
    decoder = GeminiDecoder
    history_format = GeminiHistory
    profile = Profile(
        max_input_tokens=1_048_576,
        max_tools=512,
        tool_name="[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
        call_id="[A-Za-z0-9_-]{1,64}",
        parallel_switch=False,
        strict=google.STRICT,
        provider_tools=_PROVIDER_TOOLS,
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
        reasoning_levels=("minimal", "low", "medium", "high"),
        wire=GeminiFacts(signatures=True),
    )

    def client_tool(self, declaration: JSON, profile: Profile) -> ClientTool | None:
        """Describe computer use."""
        return read_declaration(declaration, profile)

    def build(self, prompt: Prompt) -> JSON:
        """Return the request body. The model's name goes in the URL."""
        contents = [_content(turn, prompt) for turn in prompt.turns]
        complete_results(contents, prompt)
        return without_none(
            systemInstruction=_system_instruction(prompt),
            contents=contents,
            tools=_tools(prompt) or None,
            toolConfig=_tool_config(prompt) or None,
            generationConfig=_generation_config(prompt) or None,
        )


def _system_instruction(prompt: Prompt) -> JSON | None:
    if not prompt.system:
        return None
    return {"parts": [{"text": block["text"]} for block in prompt.system]}


def _generation_config(prompt: Prompt) -> JSON:
    config: JSON = {}
    if prompt.output:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = prompt.output.parameters
    effort = prompt.reasoning_effort
    if effort:
        config["thinkingConfig"] = _thinking_config(effort, prompt)
    return config


def _thinking_config(effort: str, prompt: Prompt) -> JSON:
    config: JSON = {}
    if gemini_facts(prompt.profile)["thinking_budget"]:
        config["thinkingBudget"] = THINKING_BUDGETS.get(effort, _LARGEST_BUDGET)
    else:
        config["thinkingLevel"] = str(effort).upper()
    # Someone who asked for no reasoning is not shown what the model could not leave out.
    config["includeThoughts"] = prompt.options["reasoning_effort"] != "none"
    return config


def _tools(prompt: Prompt) -> list[JSON]:
    tools = prompt.tools
    if not tools.functions:
        return _provider_tools_alone(prompt)
    declarations = [tool.function("parametersJsonSchema") for tool in tools.functions]
    functions = {"functionDeclarations": declarations}
    if tools.provider_tools and not gemini_facts(prompt.profile)["mixes_tools"]:
        prompt.notes.note("provider_tool", "This model takes no provider-side tools beside functions.", lossy=True)
        return [functions]
    return [functions, *tools.provider_tools]


def _provider_tools_alone(prompt: Prompt) -> list[JSON]:
    """Return the provider-side tools of a request that has no functions, and so no mode to carry a choice."""
    tools = prompt.tools
    if tools.choice == "none":
        return []
    if tools.choice == "any":
        prompt.notes.note("tool_choice", "A provider-side tool cannot be forced here.", lossy=True)
    return tools.provider_tools


def _tool_config(prompt: Prompt) -> JSON:
    if not prompt.tools.functions:
        return {}
    return without_none(
        functionCallingConfig=_calling_config(prompt) or None,
        includeServerSideToolInvocations=_must_ask_for_server_calls(prompt) or None,
    )


def _must_ask_for_server_calls(prompt: Prompt) -> bool:
    """Return whether tools that the provider runs are sent beside the functions, on a host that must be told so."""
    facts = gemini_facts(prompt.profile)
    if not facts["mixes_tools"] or not facts["server_calls_switch"]:
        return False
    return any(gemini_computer(tool) is None for tool in prompt.tools.provider_tools)


def _calling_config(prompt: Prompt) -> JSON:
    tools = prompt.tools
    config = without_none(mode=_calling_mode(prompt))
    if tools.chosen:
        config["allowedFunctionNames"] = [tools.chosen]
    if prompt.stream and gemini_facts(prompt.profile)["stream_arguments"]:
        config["streamFunctionCallArguments"] = True
    return config


def _calling_mode(prompt: Prompt) -> str | None:
    tools = prompt.tools
    if tools.choice in ("any", "named"):
        return "ANY"
    if tools.choice == "none":
        return "NONE"
    if tools.functions[0].strict:  # Strictness is one switch for all tools.
        return "VALIDATED"
    if tools.choice == "auto":
        return "VALIDATED" if _must_ask_for_server_calls(prompt) else "AUTO"  # That switch rules out AUTO.
    return None


def _content(turn: Turn, prompt: Prompt) -> JSON:
    parts = []
    for block in turn.blocks:
        part = _part(block)
        if part:
            parts.append(part)
        else:
            prompt.notes.note("reasoning", "Reasoning without a signature is left out.")
    if turn.role != "assistant":
        return {"role": "user", "parts": parts}
    _sign_first_call(parts, prompt)
    return {"role": "model", "parts": parts}


def _sign_first_call(parts: list[JSON], prompt: Prompt) -> None:
    calls = [part for part in parts if "functionCall" in part]
    if not calls or "thoughtSignature" in calls[0]:
        return
    if gemini_facts(prompt.profile)["signatures"]:
        calls[0]["thoughtSignature"] = PLACEHOLDER_SIGNATURE
        prompt.notes.note("signature", "Calls that this provider did not sign carry its placeholder signature.")


def _part(block: Block) -> JSON | None:
    """Return a block in Gemini's form, or `None` if it has to be left out."""
    native = block.get("native", {})
    match block["type"]:
        case "text":
            return {"text": block["text"], **native}
        case "tool_call":
            return {"functionCall": omit(block, "type", "native"), **native}
        case "tool_result":
            return {"functionResponse": _function_response(block)}
        case "reasoning":
            if not native:
                return None
            return {"text": block["reasoning"], "thought": True, **native}
        case "native":
            return dict(native)
        case _:
            return attachment(block)


def _function_response(result: Block) -> JSON:
    texts = []
    attachments = []
    for block in result["content"]:
        if block["type"] == "text":
            texts.append(block["text"])
        else:
            attachments.append(_part(block))
    # The result goes as text, since a `$ref` key in a structured response is refused.
    key = "error" if result["is_error"] else "output"
    response: JSON = {"id": result["id"], "name": result["name"], "response": {key: "\n\n".join(texts)}}
    if attachments:
        response["parts"] = attachments
    return response
