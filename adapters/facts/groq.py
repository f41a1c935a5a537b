"""Groq, a compatible host."""

from .common import Facts
from .compatible import compatible_host

PROVIDER = compatible_host(
    "groq",
    "https://api.groq.com/openai/v1",
    facts=Facts(
        max_tools=128,
        provider_tools="browser_search|code_interpreter",
        structured_output=False,
        structured_output_with_tools=False,
    ),
    models=[("gpt-oss|kimi-k2|llama-4", Facts(structured_output=True))],
)
