-- Pause an agent, or with no `pause` let it go on, and audit that if it is news.
local prefix, agent, pause, event = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local changed
if pause == '' then
  changed = redis.call('HDEL', prefix .. 'paused', agent)
else
  changed = redis.call('HSETNX', prefix .. 'paused', agent, pause)
end
if changed == 1 then
  append(event)
  redis.call('LPUSH', prefix .. 'pauses', event)
  redis.call('LTRIM', prefix .. 'pauses', 0, 99)
  redis.call('EXPIRE', prefix .. 'pauses', 90 * 86400)
end
