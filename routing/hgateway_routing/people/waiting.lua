-- Return these inbox indexes' ranges, each as its index, its size and up to `depth` first members.
-- It steps from one to the next without reading the rest. See `people/inbox_ranges.py`.
local prefix, depth, lists = KEYS[1], ARGV[1], cjson.decode(ARGV[2])

local ranges = {}
for _, list in ipairs(lists) do
  local key, beyond = prefix .. list, '-'
  while true do
    local first = redis.call('ZRANGEBYLEX', key, beyond, '+', 'LIMIT', 0, 1)[1]
    if not first then break end
    beyond = '(' .. string.match(first, '^[^\n]*\n[^\n]*') .. '\v'
    local size = redis.call('ZLEXCOUNT', key, '[' .. first, beyond)
    local members = redis.call('ZRANGEBYLEX', key, '[' .. first, beyond, 'LIMIT', 0, depth)
    table.insert(ranges, {list, size, members})
  end
end
return ranges
