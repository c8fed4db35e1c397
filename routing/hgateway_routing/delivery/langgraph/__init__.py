"""LangGraph servers: resuming their threads, and keeping cards in step with them."""
