"""Azure's choice between OpenAI's two wires."""

from toolcall._internal.json import JSON
from toolcall.wire import Adapter, Profile
from toolcall.wire.prompt import effort_to_send
from toolcall.wire.registry import adapter_for

from .facts import azure
from .facts.wires import chat_facts
from .openai_chat.request import ChatAdapter, refuses_tools


class AzureAdapter(ChatAdapter):
    """Chat Completions, which every deployment and API version has, or Responses for a request that needs it."""

    responses_prefix = azure.RESPONSES_PROVIDER.name

    def route(self, options: JSON, profile: Profile) -> Adapter:
        """Return the adapter for Responses if the model would refuse this request here."""
        effort = effort_to_send(options.get("reasoning_effort"), profile)
        has_refused_tools = options.get("tools") and refuses_tools(self.profile_for(options, profile), effort)
        if has_refused_tools or chat_facts(profile)["responses_only"]:
            return adapter_for(azure.RESPONSES_PROVIDER)
        return self
