"""What an application consists of, as plain data that Hypothesis can draw, shrink and print."""

import itertools
from dataclasses import dataclass

from hypothesis import strategies as st

PAYMENT_TOOLS = ("pay", "refund")
LARGE = 1000  # A gate with `large_only` asks about amounts above this.
WAYS_WITH_ONE_JOB = ("falling back", "whichever is up")


@dataclass(frozen=True)
class Payment:
    """A call to a tool that moves money. Each attempt at it meets the next of its `mishaps`."""

    tool: str = "pay"
    cents: int | str | None = 500
    currency_key: str | None = None
    to_first_payee: bool = False
    mishaps: tuple[str, ...] = ()


@dataclass(frozen=True)
class Delegation:
    """A call to `agent.as_tool()`."""

    agent: "Plan"
    has_timeout: bool = False


@dataclass(frozen=True)
class Team:
    """A call to a tool that runs agents itself."""

    members: tuple["Plan", ...]
    way: str = "in turn"
    has_run_key: bool = False
    tells_the_time: bool = False
    asks_afterwards: bool = False

    @property
    def has_one_job(self):
        """Whether its members are alternatives, of which one should do the job."""
        return self.way in WAYS_WITH_ONE_JOB

    @property
    def may_lose_its_logs(self):
        return self.tells_the_time or self.way in ("pooled without context", "whichever is up")


@dataclass(frozen=True)
class Gate:
    tools: tuple[str, ...] = PAYMENT_TOOLS
    mode: str = "batched"
    large_only: bool = False
    covers_delegations: bool = False

    def covers(self, tool, cents):
        if self.large_only and cents <= LARGE:
            return False
        return tool in self.tools


@dataclass(frozen=True)
class Plan:
    """An agent. A layer is a `Gate` or a name in `layers.py`. The model fails once at the turn `outage_at`.

    If the outermost agent `has_timeouts`, the payment tools of the whole tree have one.
    """

    replies: tuple[tuple[Payment | Delegation | Team, ...], ...]
    layers: tuple[Gate | str, ...] = ()
    outage_at: int | None = None
    has_timeouts: bool = False

    def teams(self):
        """Those of this agent and of every agent below."""
        for call in itertools.chain(*self.replies):
            match call:
                case Delegation(agent):
                    yield from agent.teams()
                case Team(members):
                    yield call
                    for member in members:
                        yield from member.teams()


@dataclass(frozen=True)
class Release:
    """What differs from one deploy to the next."""

    default_currency: str = "USD"
    default_cents: int = 900
    amount_name: str = "cents"
    memo: str = "spring"
    reverses_layers: bool = False
    subclasses_layers: bool = False
    renames_layers: bool = False
    toggles_run_keys: bool = False


CHANGES = {
    "default_currency": ("USD", "GBP"),
    "default_cents": (900, 9000),
    "amount_name": ("cents", "amount"),
    "memo": ("spring", "autumn"),
    "reverses_layers": (False, True),
    "subclasses_layers": (False, True),
    "renames_layers": (False, True),
    "toggles_run_keys": (False, True),
}
OTHER_LAYERS = (
    "retry",
    "retry, then raise",
    "errors as results",
    "tokenize",
    "tool limit",
    "model limit",
    "add fee",
    "add memo",
    "reroute",
    "invoke directly",
)
SPLITS = ("split", "split, whatever fails", "split evenly", "split evenly, whatever fails")
MISHAPS = ("raises", "dies after", "dies before", "loses the answer", "stalls before", "stalls after")
WAYS = ("in turn", "gathered", "pooled", "pooled without context", "retried", *WAYS_WITH_ONE_JOB)


def tuples(items, least, most):
    return st.lists(items, min_size=least, max_size=most).map(tuple)


rarely = st.sampled_from([False, False, False, True])
payments = st.builds(
    Payment,
    tool=st.sampled_from(PAYMENT_TOOLS),
    cents=st.sampled_from([500, 5000, 1000, "5000", None]),
    currency_key=st.sampled_from([None, None, None, "currency", "currency", "Currency"]),
    to_first_payee=st.booleans(),
    mishaps=st.just(()) | st.just(("raises",)) | tuples(st.sampled_from(MISHAPS), 0, 3),
)
gates = st.builds(
    Gate,
    tools=st.sampled_from([PAYMENT_TOOLS, ("pay",), ("refund",)]),
    mode=st.sampled_from(["batched", "per_call"]),
    large_only=rarely,
    covers_delegations=rarely,
)


@st.composite
def layers(draw, least_gates):
    chosen_gates = draw(st.lists(gates, min_size=least_gates, max_size=2))
    others = draw(st.lists(st.sampled_from(OTHER_LAYERS), max_size=4, unique=True))
    splits = draw(st.lists(st.sampled_from(SPLITS), max_size=1))
    return tuple(draw(st.permutations(chosen_gates + others + splits)))


def plans(depth, least_gates=0):
    """Trees with up to `depth` levels of sub-agents."""
    calls = payments
    if depth:
        agents = plans(depth - 1)
        teams = st.builds(
            Team,
            members=tuples(agents, 1, 2),
            way=st.sampled_from(WAYS),
            has_run_key=st.booleans(),
            tells_the_time=rarely,
            asks_afterwards=rarely,
        )
        calls = payments | st.builds(Delegation, agents, has_timeout=rarely) | teams
    return st.builds(
        Plan,
        replies=tuples(tuples(calls, 1, 2 if depth else 3), 1, 2),
        layers=layers(least_gates),
        outage_at=st.sampled_from([None, None, None, 0, 1]),
        has_timeouts=rarely,
    )


# Among all trees, few have a team whose second member takes over from a first that has paid.
alternatives = st.builds(
    Team,
    members=tuples(plans(0), 2, 2),
    way=st.sampled_from(WAYS_WITH_ONE_JOB),
    has_run_key=st.sampled_from([True, True, False]),
    asks_afterwards=st.booleans(),
)
with_alternatives = st.builds(Plan, replies=st.tuples(st.tuples(alternatives)), layers=layers(0), has_timeouts=rarely)
trees = st.one_of([plans(depth, least_gates=1) for depth in range(3)] + [plans(1), with_alternatives])
