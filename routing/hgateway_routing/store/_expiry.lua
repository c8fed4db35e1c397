-- Counters have no TTL, since a full Redis may evict any key that has one (ElastiCache does by
-- default), and a spent budget would then approve again. `store/expire.lua` deletes them instead.
local expiries = KEYS[1] .. 'expiries'

local function expire_at(key, milliseconds)
  redis.call('ZADD', expiries, string.format('%d', milliseconds), key:sub(#KEYS[1] + 1))
end

-- Return when a counter expires, or 0 if there is none.
local function expiry_of(key)
  return tonumber(redis.call('ZSCORE', expiries, key:sub(#KEYS[1] + 1))) or 0
end
