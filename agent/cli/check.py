"""Show what each provider changes or loses in a set of tools or a history, offline."""

from argparse import ArgumentParser, Namespace
from itertools import product
from typing import NamedTuple

from toolcall import HumanMessage
from toolcall.wire import Provider, get_provider
from toolcall.wire.registry import adapter_for, providers, split_model_string

from ._files import display_name
from ._io import BadInput, as_bad_input, counted, say
from ._report import Findings, Outcome, print_details, print_table
from ._sources import Subject, combine, load_subjects


class _Target(NamedTuple):
    provider: Provider
    model: str


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "sources",
        metavar="SOURCE",
        nargs="+",
        help="module:name, file.py:name, a JSON or JSON Lines file, or - for standard input; several make one request",
    )
    parser.add_argument(
        "-p",
        "--provider",
        "--model",
        action="append",
        help="a prefix or a model string; repeat it or use commas (default: every built-in provider)",
    )
    parser.add_argument(
        "--from",
        dest="source_format",
        metavar="PREFIX",
        help="the provider in whose format the histories are (default: told from their shape)",
    )
    parser.add_argument("--strict", action="store_true", help="check the tools as bound with strict=True")


def run(options: Namespace) -> int:
    """Print the table and its details. The status is 1 if any provider loses something or refuses."""
    with as_bad_input():
        targets = {name: _find_target(name) for name in _target_names(options.provider)}
        subjects = _requests_in([load_subjects(source, options.source_format) for source in options.sources])
    report = {name: Findings() for name in targets}
    for name, target in targets.items():
        for subject in subjects:
            _check(target, subject, options.strict, report[name])

    _print_subjects(subjects, options.sources)
    print_table(report)
    print_details(report)

    failures = sum(findings.failed for findings in report.values())
    if failures:
        say(f"\nLost or refused on {failures} of {counted(len(report), 'provider')}.")
        return 1
    if any(subject.unchecked_keys or subject.remarks for subject in subjects):
        say("\nNothing that was checked is lost.")
    else:
        say("\nNothing is lost.")
    return 0


def _requests_in(sources: list[list[Subject]]) -> list[Subject]:
    """Return a request for each conversation of a source that has several, with all that the other sources hold."""
    if sum(len(subjects) > 1 for subjects in sources) > 1:
        raise BadInput("More than one source holds several conversations. Check one of them at a time.")
    return [combine(subjects) for subjects in product(*sources)]


def _target_names(given: list[str] | None) -> list[str]:
    """Return the names in the `--provider` options, or every provider's if there are none."""
    names: list[str] = []
    for option in given or providers():
        names.extend(name.strip() for name in option.split(","))
    return names


def _find_target(name: str) -> _Target:
    try:
        provider, model = split_model_string(name)
    except ValueError:
        # A prefix alone stands for a model of which nothing special is known.
        provider = get_provider(name.partition(":")[0])
        model = ""
    return _Target(provider, model)


def _check(target: _Target, subject: Subject, strict: bool, findings: Findings) -> None:
    """Build the real request, and add what the builder noted to `findings`."""
    adapter = adapter_for(target.provider)
    messages = subject.messages or [HumanMessage("Hello")]
    options = {**subject.options, "tools": subject.tools, "strict": strict or None}
    try:
        profile = target.provider.profile(adapter.profile, target.model)
        adapter = adapter.route(options, profile)
        profile = adapter.provider.profile(adapter.profile, target.model)
        prompt = adapter.prepare(target.model, profile, messages, options, stream=False)
        adapter.body(prompt)
    except ValueError as error:
        findings.add(Outcome.REFUSED, "request", str(error))
        return
    except (TypeError, LookupError, AttributeError) as error:
        raise BadInput(f"A message or a tool has a field that is missing or of the wrong type: {error!r}.") from error

    for note in prompt.notes.values():
        outcome = Outcome.LOST if note["lossy"] else Outcome.CHANGED
        findings.add(outcome, note["kind"], note["message"])


def _print_subjects(subjects: list[Subject], sources: list[str]) -> None:
    tool_count = max(len(subject.tools) for subject in subjects)
    message_count = sum(len(subject.messages) for subject in subjects)
    counts = []
    if tool_count:
        counts.append(counted(tool_count, "tool"))
    if message_count:
        counts.append(counted(message_count, "message"))
    conversations = f" of {len(subjects)} conversations" if len(subjects) > 1 else ""
    names = ", ".join(map(display_name, sources))
    say(f"{' and '.join(counts)}{conversations} in {names}")

    if any(subject.has_more_pages for subject in subjects):
        say("The listing has a nextCursor: its later pages are not checked.")
    unchecked_keys = dict.fromkeys(key for subject in subjects for key in subject.unchecked_keys)
    if unchecked_keys:
        say(f"These keys are not checked: {', '.join(map(repr, unchecked_keys))}.")
    for remark in dict.fromkeys(remark for subject in subjects for remark in subject.remarks):
        say(remark)
