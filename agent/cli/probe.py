"""Try a live model with a few small requests, and print the profile that corrects what toolcall believed of it."""

import ast
import json
import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toolcall import ProviderError, init_chat_model
from toolcall._internal.json import JSON
from toolcall.chat_models.provider import ProviderChatModel
from toolcall.errors import AdjustmentWarning
from toolcall.wire.registry import adapter_for, split_model_string

from ._io import BadInput, as_bad_input, counted, placeholder_key, say, wrapped
from ._probe_checks import CHECKS
from ._probe_run import Finding, Prober

_NAME_WIDTH = max(len(check.name) for check in CHECKS) + 2


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("model", metavar="MODEL", help="a model string, as provider:name")
    parser.add_argument("--base-url", metavar="URL", help="where the model is served, as its vendor's SDK takes it")
    parser.add_argument("--profile", metavar="FACTS", default="{}", help="overrides to start from, as it prints them")
    parser.add_argument("--record", metavar="FILE", help="keep the traffic, without credentials, as a fixture")
    parser.add_argument("--max-tokens", type=int, default=2000, metavar="N", help="for each reply (default: 2000)")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS", help="for each reply (default: 120)")


def run(options: Namespace) -> int:
    """Make the checks and print the report. The status is 1 if a fact is wrong or a check failed."""
    with as_bad_input():
        prober = _prober(options)
    first_overrides = prober.overrides

    with _recorded(options.record, options.model):
        say(
            wrapped(
                f"This makes {counted(len(CHECKS), 'small request')} to {options.model}, each for at most "
                f"{options.max_tokens} tokens. One that is refused may be fitted and sent again."
            )
        )
        failure = _run_checks(prober)
    if options.record:
        say(wrapped(f"The traffic is in {options.record}, without credentials."))
    if failure:
        raise failure

    findings = list(prober.findings.values())
    _print_table(findings)
    _print_details(findings)
    if prober.overrides == first_overrides:
        say("\nThe profile needs no correction.")
    else:
        say("\nTo correct the profile, pass this to init_chat_model:\n")
        say(f"profile={prober.overrides!r}")
    return int(any(finding.is_trouble for finding in findings))


def _prober(options: Namespace) -> Prober:
    if options.max_tokens < 1:
        raise BadInput("--max-tokens must be 1 or more.")
    provider, _ = split_model_string(options.model)

    def make_model(overrides: JSON) -> ProviderChatModel:
        return init_chat_model(
            options.model,
            base_url=options.base_url,
            api_key=placeholder_key(provider, options.base_url),
            timeout=options.timeout,
            max_retries=0,  # A model that loops until the timeout would do so again.
            max_tokens=options.max_tokens,
            profile=overrides,
        )

    return Prober(make_model, adapter_for(provider), _read_overrides(options.profile))


def _read_overrides(text: str) -> JSON:
    """Read a dict that is written in JSON or in Python."""
    text = text.strip().removeprefix("profile=")
    for parse in (json.loads, ast.literal_eval):
        try:
            overrides = parse(text)
        except (ValueError, SyntaxError):
            continue
        if isinstance(overrides, dict):
            return overrides
    raise BadInput("""--profile takes a dict of facts, such as '{"strict_tools": false}'.""")


@contextmanager
def _recorded(path: str | None, model: str) -> Iterator[None]:
    if path is None:
        yield
        return
    from toolcall.testing import FixtureError, recording  # Slow to import, and seldom needed.

    # Found out now, and not once the requests have been paid for.
    file = Path(path)
    if file.is_dir() or not os.access(file.parent, os.W_OK):
        raise BadInput(f"{path} cannot be written. Give --record a file in a folder that exists.")
    try:
        with recording(file, "record", note=f"Recorded by `toolcall probe {model}`."):
            yield
    except FixtureError as error:
        raise BadInput(str(error)) from error


def _run_checks(prober: Prober) -> ProviderError | None:
    """Make the checks in turn. Return the error that ended them early, so that a recording of it is still written."""
    with as_bad_input(), warnings.catch_warnings(action="ignore", category=AdjustmentWarning):
        for number, check in enumerate(CHECKS, start=1):
            print(f"[{number:2}/{len(CHECKS)}] {check.name:{_NAME_WIDTH}}", end="", file=sys.stderr, flush=True)
            result = "failed"
            try:
                result = prober.run(check).outcome
            except ProviderError as error:
                return error
            finally:
                print(result, file=sys.stderr)
    return None


def _print_table(findings: list[Finding]) -> None:
    say(f"\n{'check':{_NAME_WIDTH}}{'believed':10}happened")
    for finding in findings:
        believed = "yes" if finding.believed else "no"
        mark = "<- corrected" if finding.corrects_a_fact else ""
        say(f"{finding.name:{_NAME_WIDTH}}{believed:10}{finding.outcome:14}{mark}".rstrip())


def _print_details(findings: list[Finding]) -> None:
    explained = [finding for finding in findings if finding.detail]
    if explained:
        say()
    for finding in explained:
        say(wrapped(finding.detail, f"{finding.name:{_NAME_WIDTH}}"))
