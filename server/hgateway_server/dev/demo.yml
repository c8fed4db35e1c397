# The demo's configuration. It makes up the key each time it runs.
agents:
  support:
    keys: [{env: HGATEWAY_DEMO_KEY}]
