"""Mistral's chat completions: OpenAI's shape, with stricter rules about ids, turns and unknown fields."""

from toolcall._internal.json import JSON
from toolcall.messages.content import Block, as_url
from toolcall.wire import Prompt

from .facts import mistral
from .facts.common import Facts
from .facts.wires import ChatFacts
from .openai_chat import ChatAdapter
from .openai_chat.history import ChatHistory


class MistralHistory(ChatHistory):
    """`messages`, with reasoning among the content and documents by URL."""

    has_names = False

    def write_attachment(self, block: Block) -> JSON | None:
        """Write an image or a document."""
        if block["type"] not in ("image", "file"):
            return None
        part = _attachment(block)
        if "document_url" in part and "filename" in block:
            part["document_name"] = block["filename"]
        return part

    def write_reasoning(self, block: Block) -> JSON | None:
        """Leave reasoning to be a part of the content, unless it came in a field."""
        return super().write_reasoning(block) if "native" in block else None


class MistralAdapter(ChatAdapter):
    """`POST /v1/chat/completions`."""

    wire = "mistral"
    path = "/v1/chat/completions"
    history_format = MistralHistory
    profile = ChatAdapter.profile.but(
        Facts(
            call_id=mistral.CALL_ID,
            strict=mistral.STRICT,
            structured_output_with_tools=False,
            provider_tools="image_generation|document_library|connector|code_interpreter|web_search_premium",
            user_after_results=False,
            text_tool_calls="off",
            media="image/.*|application/pdf",
            media_urls=".*",
            settings={"seed": "random_seed", "top_k": "top_k"},
            wire=ChatFacts(stream_options=False),
        )
    )

    def build_tool_fields(self, prompt: Prompt) -> JSON:
        """Return OpenAI's fields, with `"any"` in place of `"required"`."""
        fields = super().build_tool_fields(prompt)
        if prompt.tools.choice == "any":
            fields["tool_choice"] = "any"
        return fields

    def build_tool_result(self, result: Block) -> JSON:
        """Return OpenAI's message, with the tool's name added."""
        message = super().build_tool_result(result)
        message["name"] = result["name"]
        return message

    def build_attachment(self, block: Block) -> JSON:
        """Return the content part for an image or a document, each of which is given as a URL."""
        return _attachment(block)


def _attachment(block: Block) -> JSON:
    url = as_url(block)
    if block["mime_type"].startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "document_url", "document_url": url}
