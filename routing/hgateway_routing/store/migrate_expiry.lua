-- Move a counter's TTL to the list of expiries.
local key = ARGV[1]
local left = redis.call('PTTL', key)
if left < 0 then return end
redis.call('PERSIST', key)
expire_at(key, now + left)
