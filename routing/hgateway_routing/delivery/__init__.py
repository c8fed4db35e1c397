"""Getting an outcome to its agent."""
