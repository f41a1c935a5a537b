"""The libraries that are compared, and the workloads that each is given."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

CHECKOUT = str(Path(__file__).resolve().parents[2])
WORKLOADS = ("call", "stream", "live", "agent", "cold")


class Role(Enum):
    OURS = auto()
    PEER = auto()
    BASELINE = auto()  # Shows the least that the work can cost. It is in no ratio.


@dataclass(frozen=True)
class Library:
    name: str  # Also the name of its module in `drivers` and of its environment.
    title: str
    role: Role
    packages: tuple[str, ...]
    workloads: tuple[str, ...] = WORKLOADS  # Those that it has a feature for.
    measured_once: tuple[str, ...] = ()  # Those that are too slow to repeat.


LIBRARIES = (
    Library("toolcall", "toolcall", Role.OURS, (CHECKOUT,)),
    Library("toolcall_http", 'toolcall, `transport="http"`', Role.OURS, (CHECKOUT,)),
    Library("openai", "`openai` SDK, typed methods", Role.PEER, ("openai",), ("call", "stream", "live", "cold")),
    Library("langchain", "LangChain", Role.PEER, ("langchain", "langchain-openai"), measured_once=("live",)),
    Library(
        "pydantic_ai", "Pydantic AI", Role.PEER, ("pydantic-ai-slim[openai]",), ("call", "stream", "agent", "cold")
    ),
    Library("openai_agents", "OpenAI Agents SDK", Role.PEER, ("openai-agents",), ("agent",)),
    Library("litellm", "LiteLLM", Role.PEER, ("litellm",), ("call", "stream", "cold")),
    Library("bare", "An HTTP client and a JSON parser alone", Role.BASELINE, ("httpx2", "jiter")),
)
