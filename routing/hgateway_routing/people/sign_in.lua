-- Store a token's hash among a person's newest. With a `link`, only if this uses that up.
local key, hash, ends, lifetime, most, links, link = unpack(ARGV)

if link and redis.call('ZREM', links, link) == 0 then return end
redis.call('ZADD', key, ends, hash)
redis.call('ZREMRANGEBYRANK', key, 0, -most - 1)
redis.call('EXPIRE', key, lifetime)
