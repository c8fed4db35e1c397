"""What the adapters need to know of each framework's tools."""
