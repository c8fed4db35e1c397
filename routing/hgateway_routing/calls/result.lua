-- Audit the result of a call that a rule has allowed, if that call is this caller's.
local entry_id, scope, result, lifetime = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local is_ok, archived, window, owner = ARGV[5] == '1', ARGV[6], tonumber(ARGV[7]), ARGV[8]

local at, n = string.match(entry_id, '(%d+)-(%d+)')
if now - at > window then return 'UNKNOWN' end

-- What the call's session has kept of it, unless the events have been renumbered since.
local function as_awaited()
  local fields = redis.call('HMGET', awaited_key(owner, 'call_' .. entry_id), 'tool', 'seq', 'offset', 'marker')
  return head ~= '' and tonumber(fields[3]) == offset and {
    agent = scope, key = fields[1], event = 'decided', response = {decision = 'approve'},
    seq = fields[2] + offset, marker = fields[4] ~= '' and fields[4],
  }
end

local entry, call = redis.call('XRANGE', audit_key, entry_id, entry_id)[1], nil
if entry then
  call = cjson.decode(entry[2][2])
  call.seq, call.marker = seq_of(entry), entry[2][3] == 'm' and entry[2][4] or nil
elseif archived ~= '' then
  call = cjson.decode(archived)
else
  call = as_awaited()
end
if not call then return head == '' and 'UNKNOWN' or 'SEALED' end
-- As `scope_of` in `requests/base.py` writes it.
local caller = call.owner and call.agent .. '@' .. call.owner.id or call.agent
if call.event ~= 'decided' or caller ~= scope then return 'UNKNOWN' end
if call.response.decision ~= 'approve' then return 'DENIED' end

-- A call runs once. And no quota counts results, so an agent that loops could fill Redis.
if call.seq then
  local reported = reported_key(math.floor(call.seq / REPORTED_BLOCK))
  if redis.call('GETBIT', reported, call.seq % REPORTED_BLOCK) == 1 then return 'COMMITTED' end
  redis.call('SETBIT', reported, call.seq % REPORTED_BLOCK, 1)
  redis.call('PEXPIRE', reported, ARGV[7])
end

if call.marker then
  -- The marker may be a retry's by now.
  local marker, hash = find_marker(call.marker)
  if marker and marker:sub(1, 1) == ALLOWED and marker:sub(14) == entry_id then
    redis.call('HSET', hash, call.marker, (is_ok and RAN or FAILED) .. marker:sub(2))
  end
end

local result_id = append(result:sub(1, -2) .. ',"key":' .. cjson.encode(call.key) .. '}')

-- How a call's result is found: `OFFSET-N>DELAY-N `, in one string for each minute's calls.
-- A hash would take five times the memory, and there are many of these.
local key = prefix .. string.format('results:%d', math.floor(at / 60000))
local result_at, result_n = string.match(result_id, '(%d+)-(%d+)')
local link = string.format('%d-%d>%d-%d ', at % 60000, n, result_at - at, result_n)
if redis.call('APPEND', key, link) == #link then redis.call('EXPIRE', key, lifetime) end
return 'COMMITTED'
