-- Replace a person's keys unless they have changed since they were read, and audit that.
local keyrings, user, old, new = KEYS[1] .. 'keyrings', ARGV[1], ARGV[2], ARGV[3]

if (redis.call('HGET', keyrings, user) or '') ~= old then return 0 end
if new == '' then redis.call('HDEL', keyrings, user) else redis.call('HSET', keyrings, user, new) end
for i = 4, #ARGV do append(ARGV[i]) end
return 1
