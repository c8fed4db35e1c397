"""The gateway process: settings, HTTP API and command line. Only `testing` is public."""

from importlib.metadata import version

VERSION = version("hgateway")
