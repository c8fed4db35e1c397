-- Move a page of events from the start of the audit to a stream in which they have numbers, and
-- return the next page. When none is left, that stream takes the audit's place.
-- ARGV has pairs of an entry's id and its event as it is to be.
local numbered_key, most_bytes = KEYS[1] .. 'audit:numbered', 1024 * 1024

local function first() return redis.call('XRANGE', audit_key, '-', '+', 'COUNT', 1)[1] end

-- The newest has no number if an earlier release has been run again since.
local oldest, newest = first(), redis.call('XREVRANGE', audit_key, '+', '-', 'COUNT', 1)[1]
local is_numbered = not oldest or (seq_of(oldest) and seq_of(newest))
if is_numbered and redis.call('EXISTS', numbered_key) == 0 then return {} end

local seq = redis.call('XLEN', numbered_key)
for index = 1, #ARGV, 2 do
  local entry = first()
  -- Otherwise another replica has moved this page.
  if not entry or entry[1] ~= ARGV[index] then break end
  seq = seq + 1
  local marker = entry[2][3] == 'm' and {'m', entry[2][4], 'seq', seq} or {'seq', seq}
  redis.call('XADD', numbered_key, entry[1], 'event', ARGV[index + 1], unpack(marker))
  redis.call('XDEL', audit_key, entry[1])
end

local page, bytes = {}, 0
for _, entry in ipairs(redis.call('XRANGE', audit_key, '-', '+', 'COUNT', 200)) do
  table.insert(page, {entry[1], entry[2][2]})
  bytes = bytes + #entry[2][2]
  if bytes > most_bytes then break end
end
if #page == 0 then
  redis.call('RENAME', numbered_key, audit_key)
  redis.call('DEL', dropped_key)
  redis.call('HSET', audit_state, 'seq', seq, 'offset', left)
end
return page
