-- Read requests together with the time, so that no replica's own clock decides anything.
local prefix, ids = KEYS[1], ARGV

local found = {redis.call('TIME')}
for _, id in ipairs(ids) do
  local version, record = unpack(redis.call('HMGET', prefix .. 'request:' .. id, 'version', 'record'))
  if version then
    table.insert(found, {id, version, record, redis.call('GET', prefix .. 'content:' .. id)})
  end
end
return found
