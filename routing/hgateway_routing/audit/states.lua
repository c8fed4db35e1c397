-- Return each request's state, or '' once that has expired. ARGV has pairs of an id and a time.
-- A question that is asked again after its request has gone has the same id, but is younger.
-- It stops as `histories.lua` does.
local prefix, most_bytes = KEYS[1], 1024 * 1024

local function was_asked_by(id, time)
  local record = redis.call('HGET', prefix .. 'request:' .. id, 'record')
  local is_read, fields = pcall(cjson.decode, record)
  return is_read and (tonumber(fields.created_at) or 0) <= time + 0.001
end

local states, bytes = {}, 0
for index = 1, #ARGV, 2 do
  local id = ARGV[index]
  table.insert(states, was_asked_by(id, ARGV[index + 1]) and redis.call('GET', prefix .. 'state:' .. id) or '')
  bytes = bytes + #states[#states]
  if bytes > most_bytes then break end
end
return states
