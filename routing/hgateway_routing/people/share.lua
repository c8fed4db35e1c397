-- Use one of the `most` that a period allows all parties together. Returns 0, or else the
-- milliseconds until the next period. A party may use `greed` times what it leaves for the others.
local prefix, name, party = KEYS[1], ARGV[1], ARGV[2]
local most, greed, period = tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local key = prefix .. 'shares:' .. name

local left = most
for _, used in ipairs(redis.call('HVALS', key)) do left = left - tonumber(used) end
local own = tonumber(redis.call('HGET', key, party)) or 0
if own >= greed * left then return math.max(redis.call('PTTL', key), 1) end

redis.call('HINCRBY', key, party, 1)
if left == most then redis.call('PEXPIRE', key, period) end
return 0
