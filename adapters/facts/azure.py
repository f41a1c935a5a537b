"""Azure's deployments of OpenAI's models, on either wire. A deployment is known by the name of its model."""

from dataclasses import replace

from toolcall.wire import Provider
from toolcall.wire.families import Family

from . import openai
from .common import Facts
from .sources import REPORTS
from .wires import ChatFacts, ResponsesFacts

_RESPONSES_ONLY = Family(
    r"^(codex-mini|computer-use|gpt-daybreak|gpt-rosalind"
    r"|(o\d(-mini)?|gpt-\d+(\.\d+)?)-(codex|pro|deep-research|cyber|rosalind)(?![a-z])"
    r"|gpt-6(\.\d+)?-[a-z]+-(law|healthcare)$)",
    Facts(wire=ChatFacts(responses_only=True)),
    f"openai/types/shared/responses_model.py; {REPORTS}",
)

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

# Chat Completions, except for a request that the model would refuse there.
PROVIDER = replace(
    CHAT_PROVIDER,
    name="azure",
    adapter="toolcall.adapters.azure:AzureAdapter",
    models=[*openai.CHAT_MODELS, openai.TOOLS_NEED_RESPONSES, _RESPONSES_ONLY],
    aliases=("azure_openai",),
)
