"""Tool calls: what is sent about one, and the verdict that comes back."""
