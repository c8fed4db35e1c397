"""The gateway process: settings, HTTP API and command line. Not a public Python API."""

from importlib.metadata import version

VERSION = version("hgateway")
