-- Read on through the audit for a moment, and return the events that may have closed a request.
-- Most are not, and parsing them in Python would take most of a search's time.
local audit, command, from, to = KEYS[1] .. 'audit', ARGV[1], ARGV[2], ARGV[3]
local most_found, most_bytes = tonumber(ARGV[4]), 64 * 1024

local function may_close(event)
  for _, name in ipairs({'decided', 'resolved', 'withdrawn'}) do
    if string.find(event, '"event":"' .. name .. '"', 1, true) then return true end
  end
  return false
end

local found, bytes = {}, 0
while true do
  local page = redis.call(command, audit, from, to, 'COUNT', 25)
  if #page == 0 then return {'', found} end
  for _, entry in ipairs(page) do
    local id, event = entry[1], entry[2][2]
    if may_close(event) then table.insert(found, id .. ' ' .. event) end
    from, bytes = '(' .. id, bytes + #event
    if #found == most_found or bytes > most_bytes then return {id, found} end
  end
end
