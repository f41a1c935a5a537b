"""What `check` found for each provider, and how that is printed."""

from enum import StrEnum

from ._io import say, wrapped


class Outcome(StrEnum):
    """What can happen to part of a request, the worst first."""

    REFUSED = "refused"
    LOST = "lost"
    CHANGED = "changed"


class Findings:
    """What one provider refuses, loses or changes."""

    def __init__(self) -> None:
        self._kind_by_message: dict[Outcome, dict[str, str]] = {outcome: {} for outcome in Outcome}

    def add(self, outcome: Outcome, kind: str, message: str) -> None:
        """Record a finding. `kind` is its short name, such as `"tool_name"`."""
        self._kind_by_message[outcome][message] = kind

    def messages(self, outcome: Outcome) -> list[str]:
        """Return the messages of the findings with this outcome."""
        return list(self._kind_by_message[outcome])

    def kinds(self, outcome: Outcome) -> list[str]:
        """Return the kinds of the findings with this outcome, each once."""
        kinds = self._kind_by_message[outcome].values()
        return list(dict.fromkeys(kinds))

    @property
    def outcomes(self) -> list[Outcome]:
        """The outcomes that have a finding, the worst first."""
        return [outcome for outcome in Outcome if self._kind_by_message[outcome]]

    @property
    def failed(self) -> bool:
        """Whether anything is refused or lost."""
        return any(outcome is not Outcome.CHANGED for outcome in self.outcomes)


def print_table(report: dict[str, Findings]) -> None:
    """Print a row for each provider."""
    name_width = max(len(name) for name in [*report, "provider"]) + 2
    say(f"\n{'provider':{name_width}}{'result':9}what")
    for name, findings in report.items():
        columns = f"{name:{name_width}}{_result(findings):9}"
        say(wrapped(_summary(findings), columns).rstrip())


def _result(findings: Findings) -> str:
    if not findings.outcomes:
        return "as is"
    worst = findings.outcomes[0]
    return worst.upper() if findings.failed else worst


def _summary(findings: Findings) -> str:
    parts: list[str] = []
    for outcome in findings.outcomes:
        kinds = ", ".join(findings.kinds(outcome))
        if parts:
            parts.append(f"{outcome}: {kinds}")
        else:
            parts.append(kinds)  # The result column already names the worst outcome.
    return "; ".join(parts)


def print_details(report: dict[str, Findings]) -> None:
    """Print each finding once, under the providers that share it."""
    for outcome in Outcome:
        for providers, messages in _group_messages(report, outcome).items():
            say()
            say(wrapped(f"{providers}:", f"{outcome.capitalize()} on "))
            for message in messages:
                say(wrapped(message, "  - "))


def _group_messages(report: dict[str, Findings], outcome: Outcome) -> dict[str, list[str]]:
    """Return the messages with this outcome, keyed by a phrase that names the providers that have them."""
    names_by_message: dict[str, list[str]] = {}
    for name, findings in report.items():
        for message in findings.messages(outcome):
            names_by_message.setdefault(message, []).append(name)

    groups: dict[str, list[str]] = {}
    for message, names in names_by_message.items():
        is_everywhere = len(report) > 1 and len(names) == len(report)
        providers = "all of them" if is_everywhere else ", ".join(names)
        groups.setdefault(providers, []).append(message)
    return groups
