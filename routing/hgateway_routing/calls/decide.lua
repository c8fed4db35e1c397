-- Audit a call that a rule has answered. It gets no record. `admit.lua` has run before this.
local event, audit_retention, attempts_key = ARGV[1], ARGV[2], ARGV[3]
local allowed_agent, counts = ARGV[4], cjson.decode(ARGV[5])
local name, marker = ARGV[7] ~= '' and ARGV[7], ARGV[8]
local session = ARGV[9] and cjson.decode(ARGV[9])

if redis.call('EXISTS', attempts_key) == 1 then return 'SUPERSEDED' end
if redis.call('HEXISTS', prefix .. 'paused', allowed_agent) == 1 then return 'SUPERSEDED' end
if session and session_has_moved(session) then return 'SESSION_MOVED' end
local oldest = string.format('%d', math.max(0, now - audit_retention))
-- The entry names the marker, for `result.lua` to find.
local fields = name and {'event', event, 'm', name} or {'event', event}
local entry = redis.call('XADD', prefix .. 'audit', 'MINID', '~', oldest, '*', unpack(fields))
if name then set_marker(name, marker .. entry) end
if session then call_in_session(session, session.id_prefix .. entry) end
count(counts, entry)
return entry
