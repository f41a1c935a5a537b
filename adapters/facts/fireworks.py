"""Fireworks, a compatible host."""

from .common import TOP_K, Facts
from .compatible import compatible_host
from .openai import GPT_OSS_LEVELS
from .wires import ChatFacts

PROVIDER = compatible_host(
    "fireworks",
    "https://api.fireworks.ai/inference/v1",
    sdk_path="/v1",
    facts=TOP_K
    | Facts(
        structured_output_with_tools=False,
        wire=ChatFacts(body={"context_length_exceeded_behavior": "error"}),
    ),
    models=[GPT_OSS_LEVELS],
)
