"""Starts the gateway. It takes the options of `hgateway serve`."""

import sys

from hgateway_server.cli import app

if __name__ == "__main__":
    app(["serve", *sys.argv[1:]], prog_name="hgateway")
