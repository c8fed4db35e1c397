-- Audit the result of a call that a rule has allowed, if that call is this agent's.
local entry_id, agent, result, lifetime = ARGV[1], ARGV[2], cjson.decode(ARGV[3]), ARGV[4]

local entry = redis.call('XRANGE', prefix .. 'audit', entry_id, entry_id)[1]
if not entry then return 'UNKNOWN' end
local call = cjson.decode(entry[2][2])
if call.event ~= 'decided' or call.agent ~= agent then return 'UNKNOWN' end
if call.response.decision ~= 'approve' then return 'DENIED' end

local name = entry[2][4]
if name then
  -- The marker may be a retry's by now.
  local marker, hash = find_marker(name)
  if marker and marker:sub(1, 1) == ALLOWED and marker:sub(14) == entry[1] then
    redis.call('HSET', hash, name, (result.ok and RAN or FAILED) .. marker:sub(2))
  end
end

-- How a call's result is found: `OFFSET-N>DELAY-N `, in one string for each minute's calls.
-- A hash would take five times the memory, and there are many of these.
local at, n = string.match(entry[1], '(%d+)-(%d+)')
local key = prefix .. string.format('results:%d', math.floor(at / 60000))
local start = string.format('%d-%d>', at % 60000, n)

-- A call runs once. And no quota counts results, so an agent that loops could fill Redis. Links are
-- in the order of their results, so a prompt result needs no search of all of a busy minute's.
local TAIL_BYTES = 16384
local links = redis.call('GETRANGE', key, -TAIL_BYTES, -1)
local offset, delay = links:match(' (%d+)-%d+>(%d+)')
if #links < TAIL_BYTES then
  links = ' ' .. links
elseif offset + delay >= at % 60000 then
  links = ' ' .. redis.call('GET', key)
end
if links:find(' ' .. start, 1, true) then return 'COMMITTED' end

result.key = call.key
local result_id = redis.call('XADD', prefix .. 'audit', '*', 'event', cjson.encode(result))
local result_at, result_n = string.match(result_id, '(%d+)-(%d+)')
local link = string.format('%s%d-%d ', start, result_at - at, result_n)
if redis.call('APPEND', key, link) == #link then redis.call('EXPIRE', key, lifetime) end
return 'COMMITTED'
