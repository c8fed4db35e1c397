-- Shared by every script that touches jobs.
--
-- A queue is a sorted set of lanes, by when each next has work. A lane is a sorted set of jobs,
-- by due time in milliseconds. While a lane is leased or resting, its hold key exists.
local prefix = KEYS[1]
local seconds, microseconds = unpack(redis.call('TIME'))
local now = seconds * 1000 + math.floor(microseconds / 1000)

-- The score of a claimed job. It sorts first, so a crashed job is the next to be claimed, and
-- scheduling the job again overwrites it, so finishing can tell that there is more to do.
local RUNNING = 0

local function queue_key(queue) return prefix .. 'queue:' .. queue end
local function lane_key(queue, lane) return prefix .. 'lane:' .. queue .. ':' .. lane end
local function hold_key(queue, lane) return prefix .. 'hold:' .. queue .. ':' .. lane end

local function first(key)
  local member, score = unpack(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES'))
  return member, tonumber(score)
end

-- Put a lane where it belongs in its queue. Workers sleep until the head of the queue is due,
-- so they are woken only when that time moves closer.
local function place(queue, lane)
  local job, due = first(lane_key(queue, lane))
  if not job then
    redis.call('ZREM', queue_key(queue), lane)
    return
  end
  local held_for = redis.call('PTTL', hold_key(queue, lane))
  if held_for >= 0 then due = math.max(due, now + held_for + 1) end
  local _, head = first(queue_key(queue))
  redis.call('ZADD', queue_key(queue), due, lane)
  if not head or due < head then redis.call('PUBLISH', prefix .. 'signals', queue) end
end
