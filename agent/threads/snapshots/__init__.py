"""A cache that spares a long thread the replay of its whole log.

A snapshot is an index into the log: it says which events still matter, and holds the counters and the used ids. It is
made only from stored events, never from a run's own state, whose objects users' code may have changed.
"""
