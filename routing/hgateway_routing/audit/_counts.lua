-- The counters behind the statistics: a hash for each hour and for each day, in UTC.
--
-- `counted` is the earliest audit entry that they include, so no migration counts one twice.
local counted_key = KEYS[1] .. 'counted'

-- `counts` is as `audit/statistics.py` makes it, and `entry` is the first that it stands for.
local function count(counts, entry)
  for _, period in ipairs(counts.periods) do
    local key, lifetime, is_new = KEYS[1] .. period[1], period[2], false
    for field, amount in pairs(counts.fields) do
      is_new = redis.call('HINCRBY', key, field, amount) == amount or is_new
    end
    if is_new then
      redis.call('EXPIRE', key, lifetime)
      redis.call('SET', counted_key, entry, 'NX')
    end
  end
end
