-- Delete a page of finished requests. It starts by deleting, so a Redis that is full allows it.
local before, agent, offset, size = unpack(ARGV)
local has_webhook = cjson.decode(ARGV[5])
local finished = prefix .. 'stage:finished'

-- Nothing for a record that is gone or damaged.
local function facets_of(id)
  local is_read, facets = pcall(function()
    local record = cjson.decode(redis.call('HGET', prefix .. 'request:' .. id, 'record'))
    return {agent = record.agent, key = record.question.hitl_key, thread = record.thread_id}
  end)
  return is_read and facets or {}
end

-- A withdrawn request is finished at once, though its webhook may be still to send.
local function is_being_delivered(id, facets)
  local lane = has_webhook[facets.agent or ''] and lane_key('delivery', facets.agent .. '/' .. facets.thread)
  return lane and redis.call('ZSCORE', lane, 'deliver ' .. id .. ' 0')
end

-- A call that is running has a timer, and so has the request that gave a grant.
local function cancel_timer(id, facets)
  local lane = facets.agent .. '/' .. id:sub(-2)
  if redis.call('ZREM', lane_key('clock', lane), 'tick ' .. id .. ' 0') == 1 then requeue('clock', lane) end
  redis.call('ZREM', prefix .. 'grants', table.concat({facets.agent, facets.key, id}, '\n'))
end

local purged, kept = 0, 0
local ids = redis.call('ZRANGEBYSCORE', finished, '-inf', '(' .. before, 'LIMIT', offset, size)
for _, id in ipairs(ids) do
  local facets = facets_of(id)
  if (agent ~= '' and agent ~= facets.agent) or is_being_delivered(id, facets) then
    kept = kept + 1
  else
    purged = purged + redis.call('DEL', prefix .. 'request:' .. id)
    redis.call('DEL', prefix .. 'content:' .. id, prefix .. 'state:' .. id, prefix .. 'messages:' .. id)
    redis.call('ZREM', finished, id)
    for facet, value in pairs(facets) do
      redis.call('ZREM', prefix .. 'list:finished:' .. facet .. ':' .. value, id)
    end
    if facets.agent then cancel_timer(id, facets) end
  end
end
return {#ids, purged, kept}
