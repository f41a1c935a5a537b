"""Compares the ledger and the threads with what the reviewers decided. Each fault is one sentence."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from .ledger import Attempt, Entry
from .plans import Ending, Plan
from .records import Answer, Damage, ThreadRecord


@dataclass
class Evidence:
    """All that a run leaves behind. `records` is by thread id."""

    plans: list[Plan]
    records: dict[str, ThreadRecord]
    entries: list[Entry]
    attempts: list[Attempt]
    damage: Damage

    @property
    def doubts(self):
        return [doubt for record in self.records.values() for doubt in record.doubts]

    @property
    def doubts_from_kills(self):
        return [doubt for doubt in self.doubts if doubt.attempt and self.was_cut_short(doubt.attempt)]

    def was_cut_short(self, attempt):
        return attempt.pid in self.damage.killed and attempt.status in ("running", "hanging")


def find_faults(evidence):
    paid = defaultdict(list)
    for entry in evidence.entries:
        paid[entry.reference].append(entry.cents)

    faults = []
    for plan in evidence.plans:
        record = evidence.records[plan.thread_id]
        for turn in plan.turns:
            for payment in turn.payments:
                amounts = paid.pop(payment.reference, [])
                if fault := _fault_of_payment(payment.reference, amounts, turn.ending, plan, record):
                    faults.append(f"{payment.reference} {fault}.")
        faults += _faults_of_thread(plan, record)
    faults += [f"{reference} was paid, but is in no plan." for reference in paid]
    faults += _faults_of_workers(evidence)
    return faults


def find_missing_chaos(evidence):
    """A run in which nothing went wrong would pass the audit, and show nothing."""
    damage = evidence.damage
    answers = {doubt.answer for doubt in evidence.doubts_from_kills}
    happened = {
        "Nothing was paid.": evidence.entries,
        "No worker was killed during a payment.": any(map(evidence.was_cut_short, evidence.attempts)),
        "No kill left a payment in doubt that had been made.": Answer.FOUND_PAID in answers,
        "No kill left a payment in doubt that had not been made.": Answer.RETRIED in answers,
        "No worker was told to stop.": damage.stopped,
        "The server was not restarted with threads in flight.": any(damage.in_flight_at_restarts),
    }
    return [complaint for complaint, proof in happened.items() if not proof]


def summarize(evidence):
    records = evidence.records.values()
    damage = evidence.damage
    endings = Counter(turn.ending for plan in evidence.plans for turn in plan.turns)
    answers = Counter(doubt.answer for doubt in evidence.doubts)
    counts = {
        "Threads": {
            "ended": sum(record.has_ended for record in records),
            "messages": endings.total(),
            "cancelled turns": endings[Ending.CANCELLED_AT_QUESTION] + endings[Ending.CANCELLED_IN_RUN],
            "requests sent twice": sum(record.sent_twice for record in records),
        },
        "Payments": {
            "approved": sum(len(record.approved) for record in records),
            "in the ledger": len(evidence.entries),
            "rejected": sum(len(record.rejected) for record in records),
            "expired": sum(len(record.expired) for record in records),
        },
        "Doubts": {
            "found paid": answers[Answer.FOUND_PAID],
            "retried": answers[Answer.RETRIED],
            "given up": answers[Answer.GIVEN_UP],
            "of these from kills": len(evidence.doubts_from_kills),
        },
        "Chaos": {
            "workers killed": len(damage.killed),
            "stopped": len(damage.stopped),
            "payments cut short": sum(map(evidence.was_cut_short, evidence.attempts)),
            "threads in flight at the restart": sum(damage.in_flight_at_restarts),
        },
    }
    lines = []
    for heading, row in counts.items():
        cells = [f"{count} {label}" for label, count in row.items()]
        lines.append(f"{heading}: {', '.join(cells)}")
    return "\n".join(lines)


def _fault_of_payment(reference, amounts, ending, plan, record):
    if len(amounts) > 1:
        return f"was paid {len(amounts)} times"
    approved = record.approved.get(reference)
    is_refused = reference in record.rejected or reference in record.expired
    is_given_up = any(doubt.reference == reference and doubt.answer is Answer.GIVEN_UP for doubt in record.doubts)

    if amounts:
        if is_refused or is_given_up:
            return "was paid, though it was rejected or had expired"
        if approved is None:
            return "was paid without approval"
        if amounts != [approved]:
            return f"was paid as {amounts[0]}, but approved as {approved}"
    elif ending is Ending.ANSWERED and not is_refused and not is_given_up:
        if approved is not None:
            return "was approved, but not paid"
        if reference not in plan.expiring:  # On a busy machine, a question can expire before its reviewer sees it.
            return "was never asked about"
    return None


def _faults_of_thread(plan, record):
    if record.error:
        yield f"{plan.thread_id} failed: {record.error}"
    if not record.has_ended:
        yield f"{plan.thread_id} has not ended."
    if record.messages != [turn.message for turn in plan.turns]:
        yield f"{plan.thread_id} does not have each message once and in order."


def _faults_of_workers(evidence):
    damage = evidence.damage
    for reference, attempt, _ in evidence.doubts:
        if attempt and attempt.status != "raised" and attempt.pid not in damage.killed:
            yield f"{reference} was in doubt, though it did not raise and its worker was not killed."
    for pid, code in damage.exit_codes.items():
        expected = 0 if pid in damage.stopped else None
        if pid not in damage.killed and code != expected:
            yield f"Worker {pid} has the exit code {code}, and not {expected}."
