-- The audit's latest events, for every script that adds or reads one.
--
-- `audit` is a stream whose entries end with a `seq` field. `audit:state` is a hash:
--   seq     the last number given out
--   offset  what to add to a stored number. Entries cannot be changed, so this renumbers them.
--   left    the last event that has left the stream, for the archive or past its retention
--   head    the archive's latest manifest
local audit_key, audit_state = KEYS[1] .. 'audit', KEYS[1] .. 'audit:state'

-- Add an event, and return its entry's id. `marker` is for `calls/result.lua` to find.
local function append(event, marker)
  local seq = redis.call('HINCRBY', audit_state, 'seq', 1)
  if marker then return redis.call('XADD', audit_key, '*', 'event', event, 'm', marker, 'seq', seq) end
  return redis.call('XADD', audit_key, '*', 'event', event, 'seq', seq)
end
