"""What an application consists of, as plain data that Hypothesis can draw, shrink and print."""

import itertools
from dataclasses import dataclass

from hypothesis import strategies as st

PAYMENT_TOOLS = ("pay", "refund")
LARGE = 1000  # A gate with `large_only` asks about amounts above this.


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


@dataclass(frozen=True)
class Team:
    """A call to a tool that runs agents itself."""

    members: tuple["Plan", ...]
    way: str = "in turn"
    has_run_key: bool = False
    tells_the_time: bool = False
    asks_afterwards: bool = False

    @property
    def may_lose_its_logs(self):
        return self.tells_the_time or self.way == "pooled without context"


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
    """An agent. A layer is a `Gate` or a name in `layers.py`. The model fails once at the turn `outage_at`."""

    replies: tuple[tuple[Payment | Delegation | Team, ...], ...]
    layers: tuple[Gate | str, ...] = ()
    outage_at: int | None = None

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
MISHAPS = ("raises", "dies after", "dies before", "loses the answer")
WAYS = ("in turn", "gathered", "pooled", "pooled without context", "retried")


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
    return tuple(draw(st.permutations(chosen_gates + others)))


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
        calls = payments | st.builds(Delegation, agents) | teams
    return st.builds(
        Plan,
        replies=tuples(tuples(calls, 1, 2 if depth else 3), 1, 2),
        layers=layers(least_gates),
        outage_at=st.sampled_from([None, None, None, 1]),
    )


trees = st.one_of([plans(depth, least_gates=1) for depth in range(3)] + [plans(1)])
