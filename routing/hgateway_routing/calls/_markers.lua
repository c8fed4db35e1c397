-- The markers of spent calls, as `calls/markers.py` spells them, each followed by its time.
--
-- A key for each would take three times the memory. Redis packs a hash of up to 128 fields, so a
-- day's markers fill a tree of such hashes: a full one passes a name on to one of eight children.
local DAY, PACKED = 86400000, 128
local ALLOWED, RAN, FAILED = '?', '+', '-'
local today = math.floor(now / DAY)

-- Return that day's hash which has this name, or else has room for it, and the marker in it.
local function marker_hash(day, name)
  local key = prefix .. string.format('markers:%d:', day)
  for depth = 1, #name do
    local marker = redis.call('HGET', key, name)
    if marker or redis.call('HLEN', key) < PACKED then return key, marker end
    key = key .. name:byte(depth) % 8
  end
end

-- Return a marker that is under a day old, and its hash.
local function find_marker(name)
  for day = today, today - 1, -1 do
    local key, marker = marker_hash(day, name)
    if marker and marker:match('%d+', 14) + DAY > now then return marker, key end
  end
end

local function set_marker(name, marker)
  local key = marker_hash(today, name)
  redis.call('HSET', key, name, marker)
  expire_at(key, (today + 2) * DAY)
end
