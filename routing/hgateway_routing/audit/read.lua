-- Read the events from one number to another, or as many as a moment allows.
local from, to = math.max(tonumber(ARGV[1]), left + 1), math.min(tonumber(ARGV[2]), last)
local MOST_EVENTS, MOST_BYTES = 500, 256 * 1024

-- Find, by bisection, an id to read from that is no later than the event before `from`.
local function start()
  if from == left + 1 then return '-' end
  local newest = redis.call('XREVRANGE', audit_key, '+', '-', 'COUNT', 1)[1]
  local low, high = 0, newest and time_of(newest[1]) or 0
  while low < high do
    local middle = math.ceil((low + high) / 2)
    local entry = redis.call('XRANGE', audit_key, string.format('%d', middle), '+', 'COUNT', 1)[1]
    if (seq_of(entry) or from) < from then low = time_of(entry[1]) else high = middle - 1 end
  end
  return string.format('%d', low)
end

-- Move an entry that has no number to the end, with the time and id that it had by its place.
local function number(entry)
  local id, event = entry[1], entry[2][2]
  redis.call('XDEL', audit_key, id)
  append(string.format('{"at":%.3f,"request":"call_%s",', time_of(id) / 1000, id) .. event:sub(2))
end

local function read()
  local found, bytes, id = {}, 0, start()
  while true do
    local entries = redis.call('XRANGE', audit_key, id, '+', 'COUNT', 25)
    if #entries == 0 then return found, to end
    for _, entry in ipairs(entries) do
      local seq, fields = seq_of(entry), entry[2]
      if not seq then
        number(entry)
      elseif seq > to then
        return found, to
      elseif seq >= from then
        table.insert(found, {seq, entry[1], fields[2], fields[3] == 'm' and fields[4] or ''})
        bytes = bytes + #fields[2]
        if #found == MOST_EVENTS or bytes > MOST_BYTES then return found, seq end
      end
      id = '(' .. entry[1]
    end
  end
end

if from > to then return {left, last, head, from, to, {}, {}} end
local found, reached = read()
local dropped = {}
for _, range in ipairs(redis.call('ZRANGEBYSCORE', dropped_key, from - offset, '+inf', 'LIMIT', 0, 2 * MOST_EVENTS)) do
  local low, high = range:match('(%d+)-(%d+)')
  if low + offset > reached then break end
  table.insert(dropped, {low + offset, high + offset})
end
return {left, last, head, from, reached, found, dropped}
