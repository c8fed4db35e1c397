"""The life of a request, from registration to delivery. Not a public Python API."""
