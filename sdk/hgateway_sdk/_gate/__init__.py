"""The one gate: normalising a tool call, and taking it to a verdict."""
