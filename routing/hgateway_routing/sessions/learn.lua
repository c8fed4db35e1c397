-- Add a user's message or a call's result to a session, once.
local plan, line, mentioned = cjson.decode(ARGV[1]), ARGV[2], cjson.decode(ARGV[3])
local key, began

-- What takes up room has been through `store/admit.lua`.
if ARGV[6] then use_quota() end

if plan.call then
  local awaited = awaited_key(plan.owner, plan.call)
  local name, tool
  name, began, tool = unpack(redis.call('HMGET', awaited, 'session', 'began', 'tool'))
  key = prefix .. 'session:' .. (name or '')
  if not name or redis.call('HGET', key, 'began') ~= began then return end
  if plan.ok then count_in_session(key, 'succeeded:' .. tool) end
  redis.call('DEL', awaited)

  local origins, origin = key .. ':origins', plan.call .. ' ' .. tool
  local room = plan.most_origins - redis.call('HLEN', origins)
  for _, fingerprint in ipairs(mentioned) do
    if room <= 0 then break end
    room = room - redis.call('HSETNX', origins, fingerprint, origin)
  end
  if room <= 0 or plan.is_partial then redis.call('HSET', key, 'partial', 1) end
else
  local is_new = redis.call('EXISTS', prefix .. 'session:' .. plan.key) == 0
  key, began = open_session(plan.key)
  if plan.has_gap or (is_new and plan.is_late) then redis.call('HSET', key, 'lapsed', 1) end
  -- A message's id lies among the origins, since the session's own hash is read for each call.
  local is_full = redis.call('HEXISTS', key, 'full') == 1
  if plan.id and redis.call('HEXISTS', key .. ':origins', plan.id) == 1 then return end
  if plan.id and not is_full then redis.call('HSET', key .. ':origins', plan.id, '') end
end

if line ~= '' and redis.call('HEXISTS', key, 'full') == 0 then
  if redis.call('STRLEN', key .. ':log') + #line <= plan.most_bytes then
    redis.call('APPEND', key .. ':log', line)
  else
    redis.call('HSET', key, 'full', 1)
    redis.call('DEL', key .. ':log')
  end
end
note_in_session(key, began, plan.ttl, plan.call or '-', plan.entry)
