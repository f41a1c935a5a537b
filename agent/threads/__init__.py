"""A thread's log of events, and the places that keep it."""
