-- Read records without their content, which can be a hundred times as large.
local prefix, ids = KEYS[1], ARGV

local records = {}
for index, id in ipairs(ids) do
  records[index] = redis.call('HGET', prefix .. 'request:' .. id, 'record') or ''
end
return records
