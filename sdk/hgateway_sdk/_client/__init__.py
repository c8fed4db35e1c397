"""Talking to the gateway over HTTP."""
