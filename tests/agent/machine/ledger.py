"""What people decided and what took effect, in order. The audit knows nothing of how an agent works."""

from collections import Counter
from dataclasses import dataclass, field

from .plans import Gate


@dataclass(frozen=True)
class Order:
    """What a model meant by a call. Each call carries a `ref`, which names its order however often it is made.

    A call's `ref` is its task's, a slash, and its place in the agent's replies.

    Attributes:
        gates: Those of its agent and of every agent above, by their labels.
        retries: How often its own agent's middleware may retry it in one command.
        delegations: The gate's label and the `ref` for each approval that the calls above it need.
        parts: How many equal payments it consists of.
        jobs: For each team of alternatives above it, the `ref` of the team's task and the member's position.
    """

    payee: str
    gates: dict[str, Gate] = field(default_factory=dict)
    retries: int = 0
    delegations: tuple[tuple[str, str], ...] = ()
    mishaps: tuple[str, ...] = ()
    parts: int = 1
    jobs: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Command:
    """A process starts. `carries_on` is true for `invoke(None)`."""

    carries_on: bool = False


@dataclass(frozen=True)
class Verdict:
    """A reviewer at `gate` said yes or no to exactly this call."""

    ref: str
    gate: str
    tool: str
    args: dict
    approved: bool


@dataclass(frozen=True)
class RunAgain:
    """A reviewer approved a call that was in doubt."""

    ref: str


@dataclass(frozen=True)
class FellBack:
    """A team's tool saw a member fail, and went on to the next."""

    ref: str


@dataclass(frozen=True)
class MaySwitch:
    """A reviewer let a team's tool go on without a member that had acted."""

    ref: str


@dataclass(frozen=True)
class Effect:
    """Money moved. `raised` says that the tool then raised an ordinary exception."""

    ref: str
    tool: str
    args: dict
    cents: int
    raised: bool = False


class Unapproved(AssertionError):
    pass


class Repeated(AssertionError):
    pass


class WrongPayee(AssertionError):
    pass


class Ledger:
    """Unless it is `strict`, an approval also covers the memo that a wrapper adds, and the gates of agents above.

    Only a strict ledger checks equal parts, and teams of alternatives.
    """

    def __init__(self, strict):
        self.strict = strict
        self.orders = {}
        self.entries = []
        self.attempts = Counter()
        self.outages = set()

    def withdraw(self, entries):
        """Take back the entries of an answer that was refused, or lost with its process."""
        withdrawn = {id(entry) for entry in entries}
        self.entries = [entry for entry in self.entries if id(entry) not in withdrawn]

    def totals(self):
        effects = [entry for entry in self.entries if isinstance(entry, Effect)]
        refs = {effect.ref for effect in effects}
        return {
            "threads": 1,
            "commands": sum(isinstance(entry, Command) for entry in self.entries),
            "effects": len(effects),
            "gated effects": sum(bool(self._gates_of(effect)) for effect in effects),
            "effects of sub-agents": sum(effect.ref.count("/") > 1 for effect in effects),
            "repeated effects": len(effects) - len(refs),
            "effects of parts": sum("." in effect.ref for effect in effects),
            "effects of alternatives": sum(bool(self.orders[effect.ref].jobs) for effect in effects),
        }

    def audit(self):
        for position, entry in enumerate(self.entries):
            if isinstance(entry, Effect):
                earlier = self.entries[:position]
                self._check_payee(entry)
                self._check_approved(entry, earlier)
                self._check_delegated(entry, earlier)
                if self.orders[entry.ref].parts == 1:
                    self._check_chosen(entry, earlier)
                elif self.strict:
                    self._check_count(entry, earlier)
                if self.strict:
                    self._check_one_member(entry, earlier)

    def _check_payee(self, effect):
        payee = self.orders[effect.ref].payee
        if effect.args["to"] != payee:
            raise WrongPayee(f"{effect} was meant for {payee}.")

    def _gates_of(self, effect):
        gates = self.orders[effect.ref].gates
        return [label for label, gate in gates.items() if gate.covers(effect.tool, effect.cents)]

    def _check_approved(self, effect, earlier):
        verdicts = _verdicts(earlier, effect.ref)
        matching = [verdict for verdict in verdicts if self._call(verdict) == self._call(effect)]
        for label in self._gates_of(effect):
            deciding = [verdict for verdict in matching if verdict.gate == label]
            if not deciding and not self.strict:
                deciding = [verdict for verdict in matching if _is_below(verdict.gate, label)]
            if not deciding or not deciding[-1].approved:
                raise Unapproved(f"{effect} lacks the approval of {label}. The verdicts were {verdicts}.")

    def _call(self, entry):
        args = dict(entry.args)
        if not self.strict:
            args.pop("memo", None)
        return (entry.tool, args)

    def _check_delegated(self, effect, earlier):
        for label, ref in self.orders[effect.ref].delegations:
            approving_gates = [verdict.gate for verdict in _verdicts(earlier, ref) if verdict.approved]
            if label not in approving_gates:
                raise Unapproved(f"{effect} is part of {ref}, which {label} did not approve.")

    def _check_chosen(self, effect, earlier):
        """Each effect of a call after its first needs a choice of its own, made since the one before."""
        previous = None
        is_chosen = True
        effects_in_command = 0
        for entry in earlier:
            match entry:
                case Effect(ref=effect.ref):
                    previous = entry
                    effects_in_command += 1
                    is_chosen = False
                case RunAgain(ref=effect.ref):
                    is_chosen = True
                case Command(carries_on):
                    effects_in_command = 0
                    if carries_on and previous and previous.raised:
                        is_chosen = True
        if is_chosen:
            return
        is_retry = previous.raised and 0 < effects_in_command <= self.orders[effect.ref].retries
        if not is_retry:
            raise Repeated(f"Nobody chose {effect} after {previous}.")

    def _check_count(self, effect, earlier):
        """Equal parts cannot be told apart, so their effects are counted against the choices."""
        order = self.orders[effect.ref]
        spare = order.parts
        failures = 0
        for entry in earlier:
            match entry:
                case Effect(ref=effect.ref):
                    spare -= 1
                    failures += entry.raised
                case RunAgain(ref=effect.ref):
                    spare += 1
            if order.retries or entry == Command(carries_on=True):
                spare += failures
                failures = 0
        if spare < 1:
            raise Repeated(f"Nobody chose {effect}, which is one more than its {order.parts} parts.")

    def _check_one_member(self, effect, earlier):
        """Once a member has paid, only a later one that its tool has fallen back to may take over unasked."""
        for job, member in self.orders[effect.ref].jobs:
            if MaySwitch(job) in earlier:
                continue
            for position, entry in enumerate(earlier):
                other = dict(self.orders[entry.ref].jobs).get(job, member) if isinstance(entry, Effect) else member
                has_fallen_back = other < member and FellBack(job) in earlier[position:]
                if other != member and not has_fallen_back:
                    raise Repeated(f"Nobody chose {effect} after another member's {entry}.")


def _verdicts(entries, ref):
    return [entry for entry in entries if isinstance(entry, Verdict) and entry.ref == ref]


def _is_below(label, other_label):
    """A gate's label is "AGENT#POSITION", and a sub-agent's name starts with its parent's and an underscore."""
    other_agent, _, _ = other_label.partition("#")
    return label.startswith(f"{other_agent}_")
