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
count(counts, entry)
return entry
