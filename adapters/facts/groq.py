"""Groq, a compatible host."""

from toolcall.wire.families import Family, Lineage

from .common import NO_REASONING, Facts, levels, sized
from .compatible import compatible_host
from .openai import GPT_OSS_LEVELS
from .sources import PYDANTIC_AI

_SOURCE = f"groq/types/chat/completion_create_params.py in Groq's SDK; {PYDANTIC_AI}"

_QWEN = Lineage(
    prefix="^qwen/qwen",
    families=[
        Family(r"3\.8", Facts(max_input_tokens=131_072), _SOURCE, heirs=r"\d"),
        Family(r"3(\.6)?-", Facts(max_input_tokens=131_072, reasoning_levels=("none",)), _SOURCE),
    ],
)

PROVIDER = compatible_host(
    "groq",
    "https://api.groq.com/openai/v1",
    sdk_path="/openai/v1",
    facts=Facts(
        max_tools=128,
        provider_tools="browser_search|code_interpreter",
        reasoning_levels=("none", *levels("low", "high")),
        structured_output=False,
        structured_output_with_tools=False,
    ),
    models=[
        GPT_OSS_LEVELS,
        _QWEN,
        Family("llama-[34]|kimi-k2", NO_REASONING, _SOURCE),
        sized("llama-4|kimi-k2", 131_072),
        Family("gpt-oss|kimi-k2|llama-4", Facts(structured_output=True), "Groq's guide to structured outputs"),
    ],
)
