-- Add to an agent's latest refused registrations.
local agent, entry, most, kept_seconds = unpack(ARGV)
local refusals = KEYS[1] .. 'refusals:' .. agent

redis.call('LPUSH', refusals, entry)
redis.call('LTRIM', refusals, 0, most - 1)
redis.call('EXPIRE', refusals, kept_seconds)
