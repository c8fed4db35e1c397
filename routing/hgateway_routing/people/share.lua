-- Use one of the `most` that a period allows all agents together. Returns 0, or else the
-- milliseconds until the next period. An agent may use `ratio` times what it leaves for the others.
local prefix, name, agent = KEYS[1], ARGV[1], ARGV[2]
local most, ratio, period = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local key = prefix .. 'shares:' .. name

local left = most
for _, used in ipairs(redis.call('HVALS', key)) do left = left - tonumber(used) end
local own = tonumber(redis.call('HGET', key, agent)) or 0
if own >= ratio * left then return math.max(redis.call('PTTL', key), 1) end

redis.call('HINCRBY', key, agent, 1)
if left == most then redis.call('PEXPIRE', key, period) end
return 0
