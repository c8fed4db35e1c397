"""Relaying MCP: the judging that both fronts share, and the front for stdio."""
