"""Compares toolcall's client CPU time with that of other libraries. Run it with `make compare`."""
