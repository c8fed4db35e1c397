"""The record of what was decided: searching it, and counting it."""
