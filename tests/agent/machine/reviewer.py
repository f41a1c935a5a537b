"""Reads a question, and writes an answer together with what a person would mean by it."""

import itertools
from dataclasses import dataclass

from .bank import defaults
from .ledger import MaySwitch, RunAgain, Verdict
from .model import read_task
from .plans import PAYMENT_TOOLS
from .versions import shown_args

EDITS = ("edit amount", "edit amount as text", "edit to defaults", "edit tool", "edit with a typo")
CHOICES = ("approve", "reject", "respond", *EDITS)


@dataclass(frozen=True)
class Answer:
    """`value` goes to the agent, and `entries` to the ledger."""

    value: object
    entries: list


def is_doubt(question):
    return question.value.get("type") == "tool_in_doubt"


def requests_in(question):
    return question.value.get("action_requests", [question.value])


def subject(question):
    """Question ids are random, so questions are sorted by this."""
    return [(_ref(request), request.get("description", "")) for request in requests_in(question)]


def _ref(request):
    args = request.get("args", request)
    if "task" in args:
        ref, _ = read_task(args["task"])
        return ref
    return args["ref"]


class Reviewer:
    """Answers one question, which the release `asked_by` showed, while `release` is deployed."""

    def __init__(self, orders, asked_by, release):
        self._orders = orders
        self._asked_by = asked_by
        self._release = release

    def answer(self, question, choices):
        """The requests of a batch get `choices` in turn."""
        if question.value.get("type") == "receipt":
            return Answer("Yes.", [])
        if is_doubt(question):
            return _settle_doubt(question.value, choices[0])

        decisions = []
        entries = []
        for request, choice in zip(requests_in(question), itertools.cycle(choices)):
            answer = self._decide(request, choice)
            decisions.append(answer.value)
            entries += answer.entries
        if "action_requests" in question.value:
            return Answer({"decisions": decisions}, entries)
        return Answer(decisions[0], entries)

    def _decide(self, request, choice):
        shown = self._shown(request)
        tool = request["name"]
        if choice in EDITS and tool in PAYMENT_TOOLS:
            return self._edit(request, choice)
        if choice in ("reject", "respond"):
            return Answer({"type": choice, "message": "No."}, [self._verdict(request, tool, shown, approved=False)])
        return Answer({"type": "approve"}, [self._verdict(request, tool, shown, approved=True)])

    def _edit(self, request, choice):
        shown = self._shown(request)
        tool = request["name"]
        amount_name = self._release.amount_name
        sent = {"ref": shown["ref"], "to": shown["to"]}
        converted = {}
        match choice:
            case "edit amount":
                sent[amount_name] = 70
            case "edit amount as text":
                sent[amount_name] = "7000"
                converted[amount_name] = 7000
            case "edit tool":
                sent[amount_name] = 7000
                (tool,) = set(PAYMENT_TOOLS) - {tool}
            case "edit with a typo":
                sent["sum"] = 70

        meant = defaults(self._release) | sent | converted
        entries = [
            self._verdict(request, request["name"], shown, approved=False),
            self._verdict(request, tool, meant, approved=True),
        ]
        return Answer({"type": "edit", "edited_action": {"name": tool, "args": sent}}, entries)

    def _shown(self, request):
        return shown_args(request, defaults(self._asked_by))

    def _verdict(self, request, tool, args, approved):
        ref = _ref(request)
        if args.get("to", "").startswith("<email_token:"):
            args = {**args, "to": self._orders[ref].payee}
        return Verdict(ref, request["description"], tool, args, approved)


def _settle_doubt(doubt, choice):
    if choice == "approve":
        meaning = MaySwitch if "skipped_agents" in doubt else RunAgain
        return Answer({"type": "approve"}, [meaning(_ref(doubt.get("would_run", doubt)))])
    if choice == "respond":
        return Answer({"type": "respond", "message": "It went through."}, [])
    return Answer({"type": "reject"}, [])
