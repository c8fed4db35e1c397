-- Record the archive's new head, and remove from the stream what its file holds.
-- `shared` is the last event that both have. If the file goes further, the rest are renumbered.
local prefix, plan = KEYS[1], cjson.decode(ARGV[1])

if plan.old_head ~= head or plan.old_left ~= left then return 'SUPERSEDED' end
trim(plan.next_id, plan.shared)
redis.call('HSET', audit_state, 'head', plan.head, 'left', plan.last, 'offset', offset + plan.last - plan.shared)

-- A minute's links to results (see `calls/result.lua`) go once the last of them is sealed.
for _, minute in ipairs(plan.minutes) do
  local key = prefix .. string.format('results:%d', minute)
  local at, delay, n = redis.call('GETRANGE', key, -64, -1):match('(%d+)-%d+>(%-?%d+)-(%d+) $')
  local id = at and string.format('%d-%d', minute * 60000 + at + delay, n)
  if id and #redis.call('XRANGE', audit_key, id, id) == 0 then redis.call('DEL', key) end
end

if plan.shared ~= plan.last then
  local fields, most = redis.call('HGETALL', audit_state), math.min(plan.shared, plan.last)
  for index = 1, #fields, 2 do
    if fields[index]:match('^cursor:') and tonumber(fields[index + 1]) > most then
      redis.call('HSET', audit_state, fields[index], most)
    end
  end
  -- Their numbers are other calls' now.
  for block = math.floor((plan.shared + 1) / REPORTED_BLOCK), last / REPORTED_BLOCK do
    redis.call('DEL', reported_key(block))
  end
end
return 'COMMITTED'
