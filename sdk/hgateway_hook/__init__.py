"""`hgateway-hook`, which puts a coding agent's tool calls under the gateway's rules.

It starts anew for every call, so it uses the standard library only, and nothing of the SDK.
"""
