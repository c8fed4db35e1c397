-- Return each request's events after a time, as `{seq, id, event}`. ARGV has pairs of the two.
-- One that is no longer in the stream has 0 for its number, and any copy that the request keeps.
-- It stops after about a megabyte, so it may return fewer lists than were asked for.
local prefix, most_bytes = KEYS[1], 1024 * 1024

local function entry_in(key, id) return redis.call('XRANGE', key, id, id)[1] end

local histories, bytes = {}, 0
for index = 1, #ARGV, 2 do
  local request, since, events = ARGV[index], tonumber(ARGV[index + 1]), {}
  for _, id in ipairs(redis.call('LRANGE', prefix .. 'history:' .. request, 0, -1)) do
    if time_of(id) >= since then
      -- The second stream exists only while the migration numbers the events.
      local entry = entry_in(audit_key, id) or entry_in(prefix .. 'audit:numbered', id)
      local event = entry and entry[2][2] or redis.call('HGET', prefix .. 'request:' .. request, id) or ''
      table.insert(events, {entry and seq_of(entry) or 0, id, event})
      bytes = bytes + #event
    end
  end
  table.insert(histories, events)
  if bytes > most_bytes then break end
end
return histories
