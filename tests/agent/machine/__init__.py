"""A state machine for one promise: what was approved is what runs, and no effect repeats unless someone chose that.

    machine.py      the rules and the invariants: start here
    ledger.py       what was decided and what took effect, and the audit of the two
    plans.py        random trees of agents, and what a deploy can change
    application.py  one thread, and the commands that people send to it
    reviewer.py     reads questions and writes answers
    worker.py       one process: it builds a plan's agents, runs one command, and may be killed
    model.py, bank.py, layers.py, teams.py      the agents' model, tools, middleware and sub-agents
    versions.py     stands in for the names that version 0.1.0 lacks

It uses only the public API and the documented tables. Every reply is scripted. A kill is simulated within the process:
from that moment the database takes no event and the bank moves no money.

To try another version, copy this folder into the `tests/agent` of its checkout, and run `test_machine.py` there.
"""
