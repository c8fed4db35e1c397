-- Read requests together with the time, so that no replica's own clock decides anything.
local prefix = KEYS[1]
local found = {redis.call('TIME')}
for _, id in ipairs(ARGV) do
  local stored = redis.call('HMGET', prefix .. 'request:' .. id, 'version', 'record')
  if stored[1] then
    table.insert(found, {id, stored[1], stored[2], redis.call('GET', prefix .. 'content:' .. id)})
  end
end
return found
