"""The facts and the manual keep up with the lists of models in the installed SDKs."""

import re
from pathlib import Path

import pytest

from toolcall.adapters.facts import PROVIDERS, anthropic, google, openai
from toolcall.wire.families import Family, Lineage

from . import sdk_models

ROOT = Path(__file__).parents[2]
SHOWN_TO_USERS = ("README.md", "docs", "examples", "agent", "toolcall", "fixtures/demo")
TEXT_FILES = (".md", ".py", ".json", ".html", ".js")
# These keep old names for the sake of users' recordings.
MAY_NAME_OLD_MODELS = ("toolcall/testing/fake_provider.py", "toolcall/testing/request_changes.py")
MODEL_NAME = re.compile(r"\b(?:claude-(?:[a-z]+-)?\d|gpt-\d|gemini-\d|(?<=[:\"])o\d\b)(?:[a-z\d]|[.-](?=[a-z\d]))*")


def outdated_names(text):
    names = {re.sub(r"-v\d$", "", name) for name in MODEL_NAME.findall(text)}  # Bedrock adds a version of its own.
    return names - sdk_models.CURRENT


def shown_files():
    for start in SHOWN_TO_USERS:
        paths = [ROOT / start, *(ROOT / start).rglob("*")]
        names = [path.relative_to(ROOT).as_posix() for path in paths if path.suffix in TEXT_FILES]
        yield from (name for name in names if name not in MAY_NAME_OLD_MODELS and "node_modules" not in name)


@pytest.mark.parametrize(
    ("lineage", "names"),
    [(anthropic.CLAUDE, sdk_models.CLAUDE), (openai.GPT, sdk_models.GPT), (google.GEMINI, sdk_models.GOOGLE)],
    ids=["anthropic", "openai", "google"],
)
def test_every_listed_model_has_a_family(lineage, names):
    assert names
    assert [name for name in names if lineage.family_of(name) is None] == []


@pytest.mark.parametrize(
    ("lineage", "name"),
    [
        (anthropic.CLAUDE, "claude-opus-5-7"),
        (anthropic.CLAUDE, "claude-sonnet-6"),
        (openai.GPT, "gpt-6.4-astra"),
        (openai.GPT, "gpt-6.2-luna"),
        (google.GEMINI, "gemini-4-krypton"),
        (google.GEMINI, "gemini-3.9-flash"),
    ],
)
def test_to_inherit_is_not_to_have_a_family(lineage, name):
    assert lineage.facts_of(name)
    assert lineage.family_of(name) is None


def test_nothing_that_users_read_names_a_dropped_or_deprecated_model():
    outdated = {name: outdated_names((ROOT / name).read_text(encoding="utf-8")) for name in shown_files()}
    assert {name: models for name, models in outdated.items() if models} == {}


def test_dropped_and_deprecated_names_are_found():
    text = 'Use "openai:o3", gpt-4.1, `anthropic:claude-sonnet-4-5`, claude-opus-4-5 or gemini-1.5-pro.'
    assert outdated_names(text) == {"o3", "gpt-4.1", "claude-sonnet-4-5", "claude-opus-4-5", "gemini-1.5-pro"}


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.name)
def test_every_family_has_a_source(provider):
    for entry in provider.models:
        families = entry.families if isinstance(entry, Lineage) else [entry]
        assert all(isinstance(family, Family) and family.source for family in families)
