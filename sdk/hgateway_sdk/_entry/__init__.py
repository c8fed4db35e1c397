"""The functions that agents call."""
