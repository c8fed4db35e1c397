"""A module for each page. Importing one adds its routes to the table."""

from . import decisions, inbox, operating, overview, request, rules, signing_in

__all__ = ["decisions", "inbox", "operating", "overview", "request", "rules", "signing_in"]
