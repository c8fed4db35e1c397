-- Return each request's events that a decision's row is made from. It stops after about a
-- megabyte, so it may return fewer than were asked for.
local prefix, ids, most_bytes = KEYS[1], ARGV, 1024 * 1024

local function is_wanted(event)
  for _, name in ipairs({'registered', 'voted', 'tightened', 'result'}) do
    if string.find(event, '"event":"' .. name .. '"', 1, true) then return true end
  end
  return false
end

local histories, bytes = {}, 0
for index, id in ipairs(ids) do
  local events = {}
  for _, entry_id in ipairs(redis.call('LRANGE', prefix .. 'history:' .. id, 0, -1)) do
    local entry = redis.call('XRANGE', prefix .. 'audit', entry_id, entry_id)[1]
    if entry and is_wanted(entry[2][2]) then table.insert(events, entry[2][2]) end
  end
  histories[index] = '[' .. table.concat(events, ',') .. ']'
  bytes = bytes + #histories[index]
  if bytes > most_bytes then break end
end
return histories
