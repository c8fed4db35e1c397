-- Return each request's state, or '' once that has expired. It stops as `histories.lua` does.
local prefix, ids, most_bytes = KEYS[1], ARGV, 1024 * 1024

local states, bytes = {}, 0
for index, id in ipairs(ids) do
  states[index] = redis.call('GET', prefix .. 'state:' .. id) or ''
  bytes = bytes + #states[index]
  if bytes > most_bytes then break end
end
return states
