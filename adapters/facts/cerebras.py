"""Cerebras, a compatible host."""

from toolcall.wire import StrictRules

from .common import Facts
from .compatible import compatible_host

PROVIDER = compatible_host(
    "cerebras",
    "https://api.cerebras.ai/v1",
    facts=Facts(structured_output_with_tools=False, strict=StrictRules(all_required=True)),
)
