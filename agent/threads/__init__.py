"""A thread is a log of events. This package holds the events, the state that they add up to, and their storage."""
