"""A module or small package for each wire, the facts about providers, and the transports through their SDKs."""
