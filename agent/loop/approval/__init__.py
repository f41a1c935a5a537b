"""Asking a person about a call, and making sure that what they approved is what runs."""
