-- Schedule jobs that no request's commit gives rise to. With `once`, only if that key is new.
local plan = cjson.decode(ARGV[1])
local once = plan.once

if once and not redis.call('SET', once.key, once.value, 'NX', 'EX', once.seconds) then
  return 'KNOWN'
end
for _, job in ipairs(plan.jobs) do schedule(job.queue, job.lane, job.name, now + plan.after) end
return 'SCHEDULED'
