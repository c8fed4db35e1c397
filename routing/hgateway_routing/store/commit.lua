-- Write one transition whole, or nothing: the record, its audit events, indexes and jobs.
local plan, record, content, state = cjson.decode(ARGV[1]), ARGV[2], ARGV[3], ARGV[4]
local commands = cjson.decode(ARGV[5])
local request_key = prefix .. 'request:' .. plan.id
local history_key = prefix .. 'history:' .. plan.id

local version = tonumber(redis.call('HGET', request_key, 'version')) or 0
if version ~= plan.version then return 'SUPERSEDED' end
if plan.session and session_has_moved(plan.session) then return 'SESSION_MOVED' end
for _, index in ipairs(plan.digests or {}) do
  if redis.call('EXISTS', prefix .. index) == 0 then return 'DIGEST_CLOSED' end
end
local obstacle = plan.spend and spend(plan.spend.agent, plan.spend.charges)
if obstacle then return obstacle end

-- A full Redis refuses a script only at its first write, and never a deletion. So a request that
-- leaves an index, as one that closes does, can always move on.
if commands[1] and commands[1][1] == 'ZREM' then redis.call(unpack(commands[1])) end
if record ~= '' then redis.call('HSET', request_key, 'version', version + 1, 'record', record) end
if version == 0 then
  use_quota()
  redis.call('MSET', prefix .. 'content:' .. plan.id, content, prefix .. 'state:' .. plan.id, state)
  if ARGV[7] then redis.call('HSET', request_key, 'large', ARGV[7]) end
end
if plan.session then call_in_session(plan.session, plan.id) end
if plan.marker then set_marker(plan.marker[1], plan.marker[2] .. string.format('%d', now)) end

for index, event in ipairs(plan.audit) do
  local entry = append(event)
  if index == 1 and plan.counts then count(plan.counts, entry) end
  redis.call('RPUSH', history_key, entry)
end
-- A late click on a finished request starts its history again, or must be found in it for longer.
if version > 0 and #plan.audit > 0 and redis.call('PTTL', request_key) >= 0 then
  redis.call('PEXPIRE', history_key, string.format('%d', plan.audit_retention))
end

for _, command in ipairs(commands) do redis.call(unpack(command)) end

for _, job in ipairs(plan.jobs) do
  if job.due then
    schedule(job.queue, job.lane, job.name, ranked(job.due, job.priority))
  elseif redis.call('ZREM', lane_key(job.queue, job.lane), job.name) == 1 then
    requeue(job.queue, job.lane)
  end
end
return 'COMMITTED'
