-- Delete a page of finished requests. It only deletes, which a Redis that is full still allows.
local prefix, before, agent, offset, size = KEYS[1], unpack(ARGV)
local finished = prefix .. 'stage:finished'

-- An earlier release that retries a dismissed delivery leaves it among the finished too.
local function is_unfinished(id)
  for _, stage in ipairs({'pending', 'undelivered', 'failed'}) do
    if redis.call('ZSCORE', prefix .. 'stage:' .. stage, id) then return true end
  end
  return false
end

local purged, kept = 0, 0
local ids = redis.call('ZRANGEBYSCORE', finished, '-inf', '(' .. before, 'LIMIT', offset, size)
for _, id in ipairs(ids) do
  local facets = stored_facets(id)
  if is_unfinished(id) or (agent ~= '' and agent ~= facets.agent) then
    kept = kept + 1
  else
    purged = purged + redis.call('DEL', prefix .. 'request:' .. id)
    redis.call('DEL', prefix .. 'content:' .. id, prefix .. 'state:' .. id, prefix .. 'messages:' .. id)
    redis.call('ZREM', finished, id)
    delist('finished', id, facets)
  end
end
return {#ids, purged, kept}
