"""Digests: one message for many like requests, and answering them together."""
