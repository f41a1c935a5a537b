"""Threads that make payments on Temporal and PostgreSQL, while workers are killed and the server is restarted.

`plans` draws what each thread does from a seed. `worker` is one process that serves the `agents`, whose tools write to
the `ledger`. A `reviewer` drives each thread through the public client, and `monkey` does the damage. `audit` then
compares the ledger with what the reviewers decided. `run` puts these together.

A seed fixes the plans and the order of the damage. It does not fix the timing, so no two runs are the same.
"""
