"""Reads each wire's citations. A citation of an unexpected shape is left out, and never fails its reply."""
