# The demo's configuration. It makes up the key each time it runs.
agents:
  support:
    keys: [{env: HGATEWAY_DEMO_KEY}]
rules:
  - name: restarts
    when: key == "restart" && values.host.startsWith("web-")
    grants: {up_to: 1h, uses: 20}
