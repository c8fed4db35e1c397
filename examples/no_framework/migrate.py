"""A plain script that asks first. Run it again with the same name, and it asks nobody twice."""

import sys

import hgateway_sdk as hg

name = sys.argv[1] if sys.argv[1:] else "0042_drop_legacy_orders"
answer = hg.ask(
    "migrate",
    hg.BinaryApprovalContent(f"Apply migration `{name}` to production?"),
    channels="#ops",
    idempotency_key=name,
    timeout=3600,
)
verb = "Approved" if answer["decision"] == "approve" else "Rejected"
print(verb, "by", *hg.last_resolution().responders)
