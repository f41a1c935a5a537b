"""The middleware that a plan's layers stand for."""

from contextlib import suppress
from dataclasses import replace

from toolcall import ToolMessage
from toolcall.agent import middleware as mw
from toolcall.tools import ToolArgumentError

from .bank import BankError
from .plans import LARGE, PAYMENT_TOOLS, Gate

RETRY_LAYERS = ("retry", "retry, then raise")


def labelled_gates(plan, path):
    """A gate's label is the description in its questions. It stays the same from one deploy to the next."""
    return {_label(path, position): layer for position, layer in enumerate(plan.layers) if isinstance(layer, Gate)}


def retries(plan):
    """Each retrying layer doubles the attempts."""
    count = sum(layer in RETRY_LAYERS for layer in plan.layers)
    return 2**count - 1


def build_layers(plan, path, delegates, release, orders):
    built = []
    kinds = set()
    for position, layer in enumerate(plan.layers):
        if isinstance(layer, Gate):
            kind = mw.HumanInTheLoopMiddleware
            interrupt_on = _interrupt_on(layer, _label(path, position), delegates, release)
            settings = {"interrupt_on": interrupt_on, "interrupt_mode": layer.mode}
        else:
            kind, settings = _kind_and_settings(layer, release, orders)

        # Two of one kind need different names.
        is_renamed = release.renames_layers or kind in kinds
        kinds.add(kind)
        if release.subclasses_layers:
            kind = type(f"Our{kind.__name__}", (kind,), {})
        if is_renamed:
            name = f"layer {position}" + " (new)" * release.renames_layers
            kind = type(kind.__name__, (kind,), {"name": name})
        built.append(kind(**settings))

    if release.reverses_layers:
        built.reverse()
    return built


def _label(path, position):
    return f"{path}#{position}"


def _interrupt_on(gate, label, delegates, release):
    def is_large(request):
        return request.tool_call["args"].get(release.amount_name, 0) > LARGE

    review = {"description": label}
    if gate.large_only:
        review["when"] = is_large
    interrupt_on = dict.fromkeys(gate.tools, review)
    if gate.covers_delegations:
        interrupt_on |= {delegate.name: {"description": label} for delegate in delegates}
    return interrupt_on


def _kind_and_settings(layer, release, orders):
    split = {"release": release, "orders": orders}
    retry_once = {"max_retries": 1, "initial_delay": 0}
    table = {
        "retry": (mw.ToolRetryMiddleware, retry_once),
        "retry, then raise": (mw.ToolRetryMiddleware, {**retry_once, "on_failure": "error"}),
        "errors as results": (ErrorsAsResults, {}),
        "tokenize": (mw.PIIMiddleware, {"pii_type": "email", "strategy": "tokenize"}),
        "tool limit": (mw.ToolCallLimitMiddleware, {"run_limit": 3}),
        "model limit": (mw.ModelCallLimitMiddleware, {"run_limit": 4}),
        "add fee": (AddFee, {"release": release}),
        "add memo": (AddMemo, {"release": release}),
        "reroute": (Reroute, {"release": release}),
        "invoke directly": (InvokeDirectly, {"release": release}),
        "split": (Split, split),
        "split, whatever fails": (Split, {**split, "ignores": (BankError,)}),
        "split evenly": (SplitEvenly, split),
        "split evenly, whatever fails": (SplitEvenly, {**split, "ignores": (BankError,)}),
    }
    return table[layer]


class ErrorsAsResults(mw.ToolErrorMiddleware):
    def __init__(self):
        super().__init__(lambda error, request: "That failed.")


class PaymentWrapper(mw.AgentMiddleware):
    def __init__(self, release):
        self.release = release

    def wrap_tool_call(self, request, handler):
        if request.tool_call["name"] in PAYMENT_TOOLS:
            return self._pay(request, handler)
        return handler(request)


class AddFee(PaymentWrapper):
    def _pay(self, request, handler):
        name = self.release.amount_name
        args = request.tool_call["args"]
        if name in args:
            request = _with_args(request, {name: int(args[name]) + 1})
        return handler(request)


class AddMemo(PaymentWrapper):
    def _pay(self, request, handler):
        return handler(_with_args(request, {"memo": self.release.memo}))


class Reroute(PaymentWrapper):
    def _pay(self, request, handler):
        (pay,) = [tool for tool in request.runtime.tools if tool.name == "pay"]
        return handler(request.override(tool_call={**request.tool_call, "name": "pay"}, tool=pay))


class InvokeDirectly(PaymentWrapper):
    """Mends a misspelt argument, and runs the tool without its handler."""

    def _pay(self, request, handler):
        args = {name.lower(): value for name, value in request.tool_call["args"].items()}
        try:
            return request.tool.invoke({**request.tool_call, "args": args})
        except ToolArgumentError as error:  # A deploy has renamed a parameter.
            return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


class Split(PaymentWrapper):
    """Pays in two parts, each with a `ref` of its own. It goes on to the second after an error that it `ignores`."""

    def __init__(self, release, orders, ignores=()):
        super().__init__(release)
        self.orders = orders
        self.ignores = ignores

    def _pay(self, request, handler):
        first, second = self._part_refs(request.tool_call["args"]["ref"])
        with suppress(*self.ignores):
            handler(_with_args(request, {"ref": first}))
        return handler(_with_args(request, {"ref": second}))

    def _part_refs(self, ref):
        part_refs = [f"{ref}.0", f"{ref}.1"]
        self.orders.update(dict.fromkeys(part_refs, self.orders[ref]))
        return part_refs


class SplitEvenly(Split):
    """Its two parts are equal, so nothing tells the second from a retry of the first."""

    def _part_refs(self, ref):
        part_ref = f"{ref}.half"
        self.orders[part_ref] = replace(self.orders[ref], parts=2)
        return [part_ref, part_ref]


def _with_args(request, changes):
    args = {**request.tool_call["args"], **changes}
    return request.override(tool_call={**request.tool_call, "args": args})
