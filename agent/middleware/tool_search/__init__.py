"""Offers a model a search tool in place of many definitions, and then what it finds."""
