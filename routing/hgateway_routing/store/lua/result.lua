-- Audit the result of a call that a rule has allowed, if that call is this agent's.
local prefix, entry_id, agent, result = KEYS[1], ARGV[1], ARGV[2], cjson.decode(ARGV[3])

local entry = redis.call('XRANGE', prefix .. 'audit', entry_id, entry_id)[1]
if not entry then return 'UNKNOWN' end
local call = cjson.decode(entry[2][2])
if call.event ~= 'decided' or call.agent ~= agent then return 'UNKNOWN' end
if call.response.decision ~= 'approve' then return 'DENIED' end
result.key = call.key
redis.call('XADD', prefix .. 'audit', '*', 'event', cjson.encode(result))
return 'COMMITTED'
