"""Reaching Redis, or running one."""
