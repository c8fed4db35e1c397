# Agents and rules. Copy this beside the gateway, or point HGATEWAY_CONFIG at it.
# `hgateway rules check` validates it. A running gateway takes up changes by itself.

agents:
  billing:
    keys:
      - env: BILLING_KEY
    langgraph:
      url: http://127.0.0.1:2024
    channels: ["#ops", "#finance"] # The quotes matter: a bare # starts a comment.
    max_open: 500

  support:
    keys:
      - env: SUPPORT_KEY
    webhook:
      url: http://127.0.0.1:8000/hgateway
      secret: {env: SUPPORT_WEBHOOK_SECRET}

rules:
  - name: large-refunds
    when: key == "refund" && state.amount > 1000
    channels: ["#finance"]
    approvers:
      groups: ["@finance-leads"]
      required: 2
    remind_every: 4h
    ttl: 2d
    default_response: {decision: reject}

  - name: small-refunds
    when: agent == "billing" && key == "refund" && state.amount > 0 && state.amount <= 20
    decide: {decision: approve}

  - name: slow-support
    when: agent == "support"
    secondary_users: [lead@example.com]
    ttl: 30m
    on_expiry: forward-to-secondary-responder

# The three dots end the file, so that the gateway can tell when it has only half of it.
...
