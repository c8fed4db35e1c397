"""Asking from inside a LangGraph task, and driving a graph in the agent's own process."""
