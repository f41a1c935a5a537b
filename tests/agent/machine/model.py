"""A model whose reply depends on the conversation alone. So an agent that has lost its log pays again, as it would."""

from dataclasses import replace

from toolcall import AIMessage, BaseChatModel, HumanMessage, ProviderError

from .plans import Payment


def read_task(text):
    """A task is the `ref` of its order, then the payee's address or a placeholder for it, then anything."""
    ref, address, *_ = text.split()
    return (ref, address)


def delegate_name(path, turn, position):
    return f"{path}_{turn}{position}"


class PlannedModel(BaseChatModel):
    """Makes the calls in `plan`, and tells the ledger what it means by each. `terms` is what all its orders share."""

    def __init__(self, plan, path, terms, worker):
        self.plan = plan
        self.path = path
        self.terms = terms
        self.worker = worker

    def __deepcopy__(self, memo):
        return PlannedModel(self.plan, self.path, self.terms, self.worker)

    def _generate(self, messages, **options):
        tasks = []
        turn = 0
        for message in messages:
            if self._is_task(message):
                tasks.append(read_task(message.text))
                turn = 0
            elif isinstance(message, AIMessage):
                turn += 1

        self._fail_once(tasks[-1], turn)
        if turn >= len(self.plan.replies):
            return AIMessage("Done.")
        positions = range(len(self.plan.replies[turn]))
        return AIMessage(tool_calls=[self._call(tasks, turn, position) for position in positions])

    def _is_task(self, message):
        """The agent, too, writes as the user: a note of what ran, when a reply is replaced."""
        if not isinstance(message, HumanMessage):
            return False
        ref, _ = read_task(message.text)
        return ref in self.worker.ledger.orders

    def _fail_once(self, task, turn):
        task_ref, _ = task
        outages = self.worker.ledger.outages
        if turn == self.plan.outage_at and task_ref not in outages:
            outages.add(task_ref)
            raise ProviderError("Overloaded")

    def _call(self, tasks, turn, position):
        planned = self.plan.replies[turn][position]
        orders = self.worker.ledger.orders
        task_ref, address = tasks[-1]
        ref = f"{task_ref}/{turn}{position}"
        task_order = orders[task_ref]
        order = replace(self.terms, payee=task_order.payee, delegations=task_order.delegations, jobs=task_order.jobs)

        if not isinstance(planned, Payment):
            orders[ref] = self._with_own_approvals(order, ref)
            return {"name": delegate_name(self.path, turn, position), "args": {"task": f"{ref} {address}"}}

        if planned.to_first_payee:
            first_ref, address = tasks[0]
            order = replace(order, payee=orders[first_ref].payee)
        orders[ref] = replace(order, mishaps=planned.mishaps)
        args = {"ref": ref, "to": address}
        if planned.cents is not None:
            args[self.worker.release.amount_name] = planned.cents
        if planned.currency_key is not None:
            args[planned.currency_key] = "EUR"
        return {"name": planned.tool, "args": args}

    def _with_own_approvals(self, order, ref):
        needed = list(order.delegations)
        for label, gate in order.gates.items():
            if gate.covers_delegations and label.startswith(f"{self.path}#"):
                needed.append((label, ref))
        return replace(order, delegations=tuple(needed))
