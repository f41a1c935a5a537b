"""Runs the checks of `probe` against one model, and works out the facts that would have predicted them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from toolcall import AIMessage, ProviderError
from toolcall._internal.json import JSON, merged
from toolcall.chat_models.provider import ProviderChatModel
from toolcall.wire import Adapter, Profile
from toolcall.wire.refusals import is_known_refusal

from ._io import reply_lines
from ._probe_checks import Check, Outcome

_LONGEST_DETAIL = 200


class _Verdict(NamedTuple):
    outcome: Outcome
    detail: str = ""


@dataclass(frozen=True)
class Finding:
    """What one check was expected to show, and what it showed."""

    name: str
    believed: bool
    outcome: Outcome
    detail: str
    corrects_a_fact: bool

    @property
    def is_trouble(self) -> bool:
        """Whether the check surprised us, or could not be made."""
        if self.corrects_a_fact or self.outcome is Outcome.ERROR:
            return True
        return self.believed and self.outcome in (Outcome.REFUSED, Outcome.WRONG)


class Prober:
    """Makes one check at a time. Each starts from the corrections of those before it.

    Args:
        make_model: Returns a new model with these overrides of its profile.
        adapter: The adapter of the model's wire.
        overrides: The overrides to start from.

    Attributes:
        overrides: Those, with the corrections so far.
        findings: The result of each check so far, by its name.
    """

    def __init__(self, make_model: Callable[[JSON], ProviderChatModel], adapter: Adapter, overrides: JSON) -> None:
        self._make_model = make_model
        self._adapter = adapter
        self._built_in = make_model({}).profile
        self.overrides = overrides
        self.findings: dict[str, Finding] = {}
        self._first_beliefs = self._beliefs()

    def run(self, check: Check) -> Finding:
        """Make a check. If it is the first, a failure is raised, since the others would only repeat it."""
        ability = check.ability
        overrides_before = self.overrides
        try:
            verdict = self._try(check)
        except (ProviderError, ValueError) as error:
            if not self.findings:
                raise
            verdict = _verdict_on_error(error)

        if ability is not None:
            beliefs = self._beliefs()
            if ability.is_in(beliefs):
                if verdict.outcome in (Outcome.REFUSED, Outcome.IGNORED):
                    self.overrides = self._overrides_with(ability.withdrawn(beliefs))
            elif verdict.outcome in (Outcome.WORKS, Outcome.ACCEPTED):
                self.overrides = self._overrides_with(ability.granted(beliefs, self._adapter.profile))

        finding = Finding(
            name=check.name,
            believed=ability is None or ability.is_in(self._first_beliefs),
            outcome=verdict.outcome,
            detail=verdict.detail,
            corrects_a_fact=self.overrides != overrides_before,
        )
        self.findings[check.name] = finding
        return finding

    def _try(self, check: Check) -> _Verdict:
        """Send the check's request as if the model had its ability, and keep whatever else a refusal teaches."""
        ability = check.ability
        beliefs = self._beliefs()
        trial = self.overrides
        if ability is not None and not ability.is_in(beliefs):
            trial = self._overrides_with(ability.granted(beliefs, self._adapter.profile))

        with closing(self._make_model(trial).bind(**check.options)) as model:
            reply = _ask(model, check)
            learned = model.learned_facts

        adjustments = reply.response_metadata["adjustments"]
        refusals = " ".join(change["message"] for change in adjustments if change["kind"] == "refusal")
        if ability is not None:
            losses = [change["message"] for change in adjustments if change["lossy"] and change["kind"] != "setting"]
            was_sent = not losses and ability.is_in(self._in_effect(model.profile.but(learned)))
            if not was_sent and refusals:
                return _Verdict(Outcome.REFUSED, refusals)
            if not was_sent:
                return _Verdict(Outcome.UNCLEAR, " ".join(["It could not be sent.", *losses]))

        self.overrides = merged(self.overrides, learned)
        verdict = self._judge(check, reply)
        return _Verdict(verdict.outcome, f"{refusals} {verdict.detail}".strip())

    def _judge(self, check: Check, reply: AIMessage) -> _Verdict:
        outcome = check.judge(reply)
        if outcome in (Outcome.IGNORED, Outcome.WRONG):
            if reply.finish_reason in ("length", "content_filter"):
                return _Verdict(Outcome.UNCLEAR, f"The reply was cut short ({reply.finish_reason}).")
            return _Verdict(outcome, f"It replied: {_summary(reply)}")
        if check.contrast and self.findings[check.contrast].outcome is not Outcome.WORKS:
            return _Verdict(Outcome.UNCLEAR, f'The reply fits, but that proves nothing without "{check.contrast}".')
        return _Verdict(outcome)

    def _beliefs(self) -> Profile:
        return self._in_effect(self._built_in.but(self.overrides))

    def _in_effect(self, profile: Profile) -> Profile:
        """Return the facts that hold for a call that does not say whether to reason."""
        if self._adapter.reasoning_is_on({}, profile):
            return profile.but(profile.while_reasoning)
        return profile

    def _overrides_with(self, facts: JSON) -> JSON:
        """Return the overrides with `facts` added, each where it will be in effect."""
        profile = self._built_in.but(self.overrides)
        reasons = self._adapter.reasoning_is_on({}, profile)
        overrides = self.overrides
        for name, value in facts.items():
            change = {name: value}
            if reasons and name in profile.while_reasoning and not isinstance(value, dict):
                change = {"while_reasoning": change}
            overrides = merged(overrides, change)
        return overrides


def _ask(model: ProviderChatModel, check: Check) -> AIMessage:
    if not check.stream:
        return model.invoke(check.messages)
    first, *rest = model.stream(check.messages)
    return sum(rest, first).to_message()


def _verdict_on_error(error: ProviderError | ValueError) -> _Verdict:
    if isinstance(error, ValueError):
        return _Verdict(Outcome.UNCLEAR, f"It could not be sent. {error}")
    if error.kind == "bad_request" or is_known_refusal(error):
        return _Verdict(Outcome.REFUSED, str(error))
    return _Verdict(Outcome.ERROR, f"{error.kind}: {error}")


def _summary(reply: AIMessage) -> str:
    said = [text for label, text in reply_lines(reply) if label != "reasoning"]
    one_line = " ".join("; ".join(said).split())
    return one_line[:_LONGEST_DETAIL] or "(nothing)"
