agents:
  support:
    langgraph:
      url: http://127.0.0.1:2124
    watch: true

rules:
  - name: support-goes-to-ops
    when: agent == "support"
    channels: ["#ops"]
