"""Show what each provider changes or loses in a set of tools or a history, offline."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from toolcall import HumanMessage
from toolcall.tools.forms import as_tools
from toolcall.wire import Provider, get_provider
from toolcall.wire.registry import adapter_for, providers, split_model_string

from ._io import BadInput, as_bad_input, counted, named, say, wrapped
from ._sources import Subject, load

# For each of REFUSED, LOST and CHANGED, the kind of each finding by its message.
Findings = dict[str, dict[str, str]]
REFUSED, LOST, CHANGED = OUTCOMES = ("refused", "lost", "changed")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "sources",
        metavar="SOURCE",
        nargs="+",
        help="module:name, file.py:name, a JSON file, or - for standard input; several make one request",
    )
    parser.add_argument(
        "-p",
        "--provider",
        "--model",
        action="append",
        help="a prefix or a model string; repeat it or use commas (default: every built-in provider)",
    )
    parser.add_argument("--strict", action="store_true", help="check the tools as bound with strict=True")


def run(options: Namespace) -> int:
    """Print the table and its details. The status is 1 if any provider loses something or refuses."""
    names = [name.strip() for given in options.provider or providers() for name in given.split(",")]
    with as_bad_input():
        targets = {name: _target(name) for name in names}
        parts = [load(source) for source in options.sources]
        tools, messages = as_tools([t for p in parts for t in p.tools]), [m for p in parts for m in p.messages]
        subject = Subject(tools, messages, options={key: value for p in parts for key, value in p.options.items()})
    report = {name: _findings(*target, subject, options.strict) for name, target in targets.items()}
    sizes = {"tool": len(subject.tools), "message": len(subject.messages)}
    held = " and ".join(counted(size, noun) for noun, size in sizes.items() if size)
    say(f"{held} in {', '.join(map(named, options.sources))}")
    if any(part.more for part in parts):
        say("The listing has a nextCursor: its later pages are not checked.")
    if unread := [key for part in parts for key in part.unread]:
        say(f"These keys are not checked: {', '.join(map(repr, unread))}.")
    _table(report)
    for outcome in OUTCOMES:
        _details(report, outcome)
    failed = sum(bool(findings[REFUSED] or findings[LOST]) for findings in report.values())
    fine = "Nothing that was checked is lost." if unread else "Nothing is lost."
    say(f"\nLost or refused on {failed} of {counted(len(report), 'provider')}." if failed else f"\n{fine}")
    return 1 if failed else 0


def _target(name: str) -> tuple[Provider, str]:
    """A prefix alone stands for a model of which nothing special is known."""
    with suppress(ValueError):
        return split_model_string(name)
    return get_provider(name.partition(":")[0]), ""


def _findings(provider: Provider, model: str, subject: Subject, strict: bool) -> Findings:
    """Build the real request, and sort what the builder noted."""
    adapter, findings = adapter_for(provider), Findings({outcome: {} for outcome in OUTCOMES})
    messages = subject.messages or [HumanMessage("Hello")]
    options = {**subject.options, "tools": subject.tools, "strict": strict or None}
    try:
        prompt = adapter.prepare(model, provider.profile(adapter.profile, model), messages, options, stream=False)
        adapter.body(prompt)
    except ValueError as error:
        findings[REFUSED][str(error)] = "request"
    except (TypeError, LookupError, AttributeError) as error:
        raise BadInput(f"A message or a tool has a field that is missing or of the wrong type: {error!r}.") from error
    else:
        for note in prompt.notes.values():
            findings[LOST if note["lossy"] else CHANGED][note["message"]] = note["kind"]
    return findings


def _table(report: dict[str, Findings]) -> None:
    column = max(map(len, [*report, "provider"])) + 2
    say(f"\n{'provider':{column}}{'result':9}what")
    for name, findings in report.items():
        result = next((outcome for outcome in OUTCOMES if findings[outcome]), "as is")
        kinds = {outcome: ", ".join(dict.fromkeys(findings[outcome].values())) for outcome in OUTCOMES}
        what = "; ".join(text if o == result else f"{o}: {text}" for o, text in kinds.items() if text)
        label = result if result not in (REFUSED, LOST) else result.upper()
        say(wrapped(what, f"{name:{column}}{label:9}").rstrip())


def _details(report: dict[str, Findings], outcome: str) -> None:
    """Each finding once, under the providers that share it."""
    groups: dict[str, list[str]] = {}
    for message in dict.fromkeys(message for findings in report.values() for message in findings[outcome]):
        names = [name for name, findings in report.items() if message in findings[outcome]]
        groups.setdefault("all of them" if len(names) == len(report) > 1 else ", ".join(names), []).append(message)
    for where, messages in groups.items():
        say("\n" + wrapped(f"{where}:", f"{outcome.capitalize()} on "))
        for message in messages:
            say(wrapped(message, "  - "))
