-- Note that one of an agent's keys was used just now.
local agent, fingerprint, kept_seconds = unpack(ARGV)
local seen = KEYS[1] .. 'seen:' .. agent

redis.call('HSET', seen, fingerprint, redis.call('TIME')[1])
redis.call('EXPIRE', seen, kept_seconds)
