-- Add a page of older audit entries to the counters, once. Returns where they now start.
local from, back_to, pages = ARGV[1], ARGV[2], cjson.decode(ARGV[3])

local counted = redis.call('GET', counted_key)
if not counted then
  -- Nothing has been committed with counters yet, so they start just past the last entry.
  local last = redis.call('XREVRANGE', KEYS[1] .. 'audit', '+', '-', 'COUNT', 1)[1]
  counted = last and string.gsub(last[1], '%d+$', function(n) return n + 1 end) or '0-0'
elseif counted == from then
  for _, counts in ipairs(pages) do count(counts, back_to) end
  counted = back_to
else
  return counted
end
redis.call('SET', counted_key, counted)
return counted
