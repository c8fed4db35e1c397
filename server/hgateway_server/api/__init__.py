"""The HTTP routes. They parse, call an action in routing, and reply."""
