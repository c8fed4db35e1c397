-- Give each request a copy of its events that are leaving the stream, so that its card's Details
-- needs no archive. The copies and the list of them go when the request does.
local prefix = KEYS[1]

for index = 1, #ARGV, 3 do
  local request_key, history_key = prefix .. 'request:' .. ARGV[index], prefix .. 'history:' .. ARGV[index]
  local id, event = ARGV[index + 1], ARGV[index + 2]
  local lifetime = redis.call('PTTL', request_key)
  if lifetime ~= -2 then redis.call('HSET', request_key, id, event) end
  if lifetime ~= -1 and redis.call('LINDEX', history_key, -1) == id then
    redis.call('PEXPIRE', history_key, string.format('%d', math.max(lifetime, 0) + 60000))
  end
end
