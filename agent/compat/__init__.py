"""LangChain's earlier interfaces, on the same loop."""
