from tests.gateway.conftest import client, relay, served

__all__ = ["client", "relay", "served"]
