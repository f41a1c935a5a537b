"""One module for each wire, the facts about hosts, and the transports through their SDKs."""
