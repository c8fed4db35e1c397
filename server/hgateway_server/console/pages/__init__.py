"""A module for each page. Importing one adds its routes to the table."""

from . import inbox, request, signing_in

__all__ = ["inbox", "request", "signing_in"]
