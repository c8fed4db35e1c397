-- Store a token's hash among a person's newest.
local key, hash, ends, lifetime, most = unpack(ARGV)

redis.call('ZADD', key, ends, hash)
redis.call('ZREMRANGEBYRANK', key, 0, -most - 1)
redis.call('EXPIRE', key, lifetime)
