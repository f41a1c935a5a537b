"""Writes the tables in providers.md from the providers' data. Run it with `make docs`."""

import re
from collections.abc import Iterable
from pathlib import Path

from toolcall.adapters.facts import PROVIDERS
from toolcall.wire import Profile, Provider
from toolcall.wire.prompt import SETTINGS
from toolcall.wire.registry import adapter_for, load

PAGE = Path(__file__).with_name("providers.md")
MEDIA = {"images": "image/png", "PDF": "application/pdf", "audio": "audio/wav", "video": "video/mp4"}


def code(names: Iterable[str | None]) -> str:
    """Names in code type, safe inside a table."""
    return ", ".join(f"`{name}`".replace("|", r"\|") for name in names if name)


def access(provider: Provider, profile: Profile) -> dict[str, str]:
    """How a provider is reached."""
    return {
        "Also": code(provider.aliases),
        "Wire": adapter_for(provider).wire,
        "Extra": code([load(provider.transport).extra]),
        "Key": code(provider.key_env) + (" (optional)" if provider.key_env and not provider.needs_key else ""),
        "URL variable": code([provider.base_url_env]),
        "Default URL": code([provider.base_url]),
    }


def features(provider: Provider, profile: Profile) -> dict[str, str]:
    """What a provider does by itself."""
    output = "yes" if profile.structured_output_with_tools else "without tools"
    return {
        "`tool_choice`": ", ".join(profile.tool_choices),
        "One call at a time": "yes" if profile.parallel_switch else "",
        "Strict tools": "yes" if profile.strict and profile.strict_tools else "",
        "Answer schema": output if profile.structured_output else "",
        "Attachments": ", ".join(name for name, mime in MEDIA.items() if re.fullmatch(profile.media, mime)),
        "Settings it lacks": code(name for name in SETTINGS if profile.settings.get(name) is None),
    }


def limits(provider: Provider, profile: Profile) -> dict[str, str]:
    """What a provider refuses."""
    budget = profile.strict.budget if profile.strict else ()
    return {
        "Most tools": str(profile.max_tools or ""),
        "Tool name": code([profile.tool_name]),
        "Call id": code([profile.call_id]),
        "Strict mode's limits": ", ".join(f"{what} {most:,}" for what, most in budget),
        "Varies by model": "yes" if provider.models else "",
    }


def table(name: str) -> str:
    """One table, with a row for each provider."""
    columns = {"access": access, "features": features, "limits": limits}[name]
    rows = [{"Prefix": code([p.name]), **columns(p, p.profile(adapter_for(p).profile, ""))} for p in PROVIDERS]
    lines = [list(rows[0]), ["---"] * len(rows[0]), *([cell or "–" for cell in row.values()] for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def regenerated(page: str) -> str:
    """The page with each of its marked tables written afresh."""
    return re.sub(r"(<!-- table: (\w+) -->\n)(?s:.*?)(?=<!-- end -->)", lambda mark: mark[1] + table(mark[2]), page)


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
