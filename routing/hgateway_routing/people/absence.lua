-- Set or, with no `absence`, end a person's absence, with its audit event and its job.
local user, absence, event, job = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local key = prefix .. 'absences'

if absence == '' then
  if redis.call('HDEL', key, user) == 0 then return 0 end
else
  redis.call('HSET', key, user, absence)
end
schedule(job.queue, job.lane, job.name, now)
append(event)

local all, last = redis.call('HGETALL', key), now
for index = 1, #all, 2 do
  local ends = math.ceil(cjson.decode(all[index + 1]).ends * 1000)
  if ends <= now then redis.call('HDEL', key, all[index]) end
  last = math.max(last, ends)
end
redis.call('PEXPIREAT', key, string.format('%d', last))
return 1
