-- Change a field of the audit's state, unless someone else has, and add any events that say so.
local field, old, new = ARGV[1], ARGV[2], ARGV[3]

if (redis.call('HGET', audit_state, field) or '') ~= old then return 0 end
redis.call('HSET', audit_state, field, new)
for index = 4, #ARGV do append(ARGV[index]) end
return 1
