-- The bytes that count against `maxmemory`, and that limit: 0 if there is none, or INFO is hidden.
local function memory()
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then return 0, 0 end
  local function field(name)
    local _, last = string.find(info, '\n' .. name .. ':', 1, true)
    return last and tonumber(string.match(info, '^%d+', last + 1)) or 0
  end
  return field('used_memory') - field('mem_not_counted_for_evict'), field('maxmemory')
end
