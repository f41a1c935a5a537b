"""Azure's deployments of OpenAI's models, on either wire. A deployment is known by the name of its model."""

from dataclasses import replace

from toolcall.wire import Provider

from . import openai
from .common import Facts
from .wires import ResponsesFacts

CHAT_PROVIDER = Provider(
    "azure-chat",
    openai.CHAT_ADAPTER,
    "toolcall.adapters.transports.openai:AzureTransport",
    base_url_env="AZURE_OPENAI_ENDPOINT",
    key_env=("AZURE_OPENAI_API_KEY",),
    facts=openai.CHAT_FACTS | Facts(strict=openai.COMPATIBLE_STRICT),
    models=openai.CHAT_MODELS,
)

RESPONSES_PROVIDER = replace(
    CHAT_PROVIDER,
    name="azure-responses",
    adapter=openai.RESPONSES_ADAPTER,
    facts=Facts(strict=openai.COMPATIBLE_STRICT, wire=ResponsesFacts(encrypts=True)),
    models=openai.RESPONSES_MODELS,
)

# Chat Completions, except for a request whose tools the model would refuse there.
PROVIDER = replace(
    CHAT_PROVIDER,
    name="azure",
    adapter="toolcall.adapters.azure:AzureAdapter",
    models=[*openai.CHAT_MODELS, openai.TOOLS_NEED_RESPONSES],
    aliases=("azure_openai",),
)
