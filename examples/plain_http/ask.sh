#!/bin/sh
set -eu
api() { path=$1; shift; curl -sSf -H "Authorization: Bearer $HGATEWAY_AGENT_API_KEY" "$@" "$HGATEWAY_URL/api/v1/sdk/hitl/$path"; }

# Ask.
id=$(api register -d '{
  "hitl_key": "ship-build",
  "content": {"type": "approval", "sub_type": "binary", "prompt": "Ship build 412?"},
  "runtime": {"thread_id": "release-'$$'"},
  "features": {"routing": {"primary": {"channels": ["#ops"]}}},
  "delivery": {"fetch": true}
}' | sed 's/.*"hitl_instance_id":"\([^"]*\)".*/\1/')

# Wait.
while api "$id?wait=60" | grep -q '"state":"pending"'; do :; done

# Confirm. The reply holds the response.
api "$id/delivered" -X POST
