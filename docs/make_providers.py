"""Writes the tables in providers.md from the providers' facts. Run it with `make docs`."""

import re
from collections.abc import Iterable
from pathlib import Path

from toolcall.adapters.facts import PROVIDERS
from toolcall.wire import Profile, Provider
from toolcall.wire.prompt import SETTINGS
from toolcall.wire.registry import adapter_for, load

PAGE = Path(__file__).with_name("providers.md")
MARKED_TABLE = re.compile(r"(?P<mark><!-- table: (?P<name>\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
MEDIA = {"images": "image/png", "PDF": "application/pdf", "audio": "audio/wav", "video": "video/mp4"}

# The text of each cell, by its column's heading.
Row = dict[str, str]


def code(*names: str | None) -> str:
    """Return names in code type, safe inside a table."""
    text = ", ".join(f"`{name}`" for name in names if name)
    return text.replace("|", r"\|")


def yes_if(condition: object) -> str:
    """Return the cell for a fact that holds or does not."""
    return "yes" if condition else ""


def default_profile(provider: Provider) -> Profile:
    """Return the facts about a model that is in none of the provider's families."""
    return provider.profile(adapter_for(provider).profile, "")


def access(provider: Provider) -> Row:
    """Return how a provider is reached."""
    key = code(*provider.key_env)
    if key and not provider.needs_key:
        key += " (optional)"
    return {
        "Also": code(*provider.aliases),
        "Wire": adapter_for(provider).wire,
        "Extra": code(load(provider.transport).extra),
        "Key": key,
        "URL variable": code(provider.base_url_env),
        "Default URL": code(provider.base_url),
    }


def features(provider: Provider) -> Row:
    """Return what a provider does by itself."""
    profile = default_profile(provider)
    answer_schema = yes_if(profile.structured_output)
    if profile.structured_output and not profile.structured_output_with_tools:
        answer_schema = "without tools"
    attachments = [name for name, mime_type in MEDIA.items() if re.fullmatch(profile.media, mime_type)]
    missing_settings = [name for name in SETTINGS if profile.settings.get(name) is None]
    return {
        "`tool_choice`": ", ".join(profile.tool_choices),
        "One call at a time": yes_if(profile.parallel_switch),
        "Strict tools": yes_if(profile.strict and profile.strict_tools),
        "Answer schema": answer_schema,
        "Attachments": ", ".join(attachments),
        "Settings it lacks": code(*missing_settings),
    }


def limits(provider: Provider) -> Row:
    """Return what a provider refuses."""
    profile = default_profile(provider)
    budget = profile.strict.budget if profile.strict else ()
    return {
        "Most tools": str(profile.max_tools or ""),
        "Tool name": code(profile.tool_name),
        "Call id": code(profile.call_id),
        "Strict mode's limits": ", ".join(f"{what} {most:,}" for what, most in budget),
        "Varies by model": yes_if(provider.models),
    }


TABLES = {"access": access, "features": features, "limits": limits}


def line(cells: Iterable[str]) -> str:
    """Return one line of a Markdown table, with a dash in each empty cell."""
    text = " | ".join(cell or "–" for cell in cells)
    return f"| {text} |\n"


def table(name: str) -> str:
    """Return one table, with a row for each provider."""
    describe = TABLES[name]
    rows = [{"Prefix": code(provider.name), **describe(provider)} for provider in PROVIDERS]
    headings = list(rows[0])
    lines = [line(headings), line("---" for _ in headings)]
    lines += [line(row.values()) for row in rows]
    return "".join(lines)


def regenerated(page: str) -> str:
    """Return the page with each of its marked tables written afresh."""
    return MARKED_TABLE.sub(lambda found: found["mark"] + table(found["name"]), page)


if __name__ == "__main__":
    old_page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(regenerated(old_page), encoding="utf-8", newline="\n")
