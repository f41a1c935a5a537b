"""Fireworks, a compatible host."""

from .common import Facts
from .compatible import compatible_host
from .wires import ChatFacts

PROVIDER = compatible_host(
    "fireworks",
    "https://api.fireworks.ai/inference/v1",
    facts=Facts(
        structured_output_with_tools=False,
        wire=ChatFacts(body={"context_length_exceeded_behavior": "error"}),
    ),
)
