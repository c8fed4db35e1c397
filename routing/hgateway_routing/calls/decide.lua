-- Audit a call that a rule has answered. It gets no record. `admit.lua` has run before this.
local event, marker, attempts_key = ARGV[1], ARGV[2], ARGV[3]
local spending, counts = ARGV[4] ~= '' and cjson.decode(ARGV[4]), cjson.decode(ARGV[5])
local name, session = ARGV[7] ~= '' and ARGV[7], ARGV[8] and cjson.decode(ARGV[8])

if redis.call('EXISTS', attempts_key) == 1 then return 'SUPERSEDED' end
if session and session_has_moved(session) then return 'SESSION_MOVED' end
if spending and spend(spending.agent, spending.charges) then return 'SUPERSEDED' end
use_quota()
local entry = append(event, name)
if name then set_marker(name, marker .. entry) end
if session then call_in_session(session, session.id_prefix .. entry) end
if session and session.allowed then
  -- The session's next call waits for this one's result, so taking that must not need the archive.
  local seq, offset = unpack(redis.call('HMGET', audit_state, 'seq', 'offset'))
  local awaited = awaited_key(session.owner, session.id_prefix .. entry)
  redis.call('HSET', awaited, 'seq', seq, 'offset', offset or 0, 'marker', name or '')
end
count(counts, entry)
return entry
