"""Mistral's chat completions: OpenAI's shape, with stricter rules about ids, turns and unknown fields."""

from toolcall._internal.json import JSON
from toolcall.messages.content import Block, as_url
from toolcall.wire import Prompt

from . import strict
from .openai_chat import ChatAdapter


class MistralAdapter(ChatAdapter):
    """`POST /v1/chat/completions`."""

    wire = "mistral"
    path = "/v1/chat/completions"
    profile = ChatAdapter.profile.but(
        {
            "call_id": "[A-Za-z0-9]{9}",
            "strict": strict.MISTRAL,
            "structured_output_with_tools": False,
            "provider_tools": "image_generation|document_library|connector|code_interpreter|web_search_premium",
            "user_after_results": False,
            "media": "image/.*|application/pdf",
            "media_urls": ".*",
            "settings": {"seed": "random_seed", "top_k": "top_k"},
            "wire": {"stream_options": False},
        }
    )

    def _tools(self, prompt: Prompt) -> JSON:
        return super()._tools(prompt) | ({"tool_choice": "any"} if prompt.tools.choice == "any" else {})

    def _result(self, result: Block) -> JSON:
        return {**super()._result(result), "name": result["name"]}

    def _media(self, block: Block) -> JSON:
        if block["mime_type"].startswith("image/"):
            return {"type": "image_url", "image_url": {"url": as_url(block)}}
        return {"type": "document_url", "document_url": as_url(block)}
