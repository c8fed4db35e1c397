# One policy for every agent in this folder, whatever its framework. A tool's name is `key`, and
# its arguments are `values`. A call that no rule decides is put to people.

rules:
  - name: lookups
    when: key in ["find_order", "git_status", "git_log", "git_diff_unstaged", "git_diff_staged"]
    decide: {decision: approve}

  - name: nothing-is-lost
    when: key in ["close_account", "git_reset"]
    decide: {decision: reject}

  - name: refunds-are-positive
    when: key == "refund" && values.amount <= 0
    decide: {decision: reject}

  - name: small-refunds
    when: key == "refund" && values.amount > 0 && values.amount <= 20
    decide: {decision: approve}

  - name: the-rest-go-to-ops
    when: true
    channels: ["#ops"]
    ttl: 3d
    default_response: {decision: reject}

...
