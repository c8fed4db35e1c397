-- Queues, lanes and leases, for every script that touches jobs.
--
-- A queue is a sorted set of lanes, by when each next has work. A lane is a sorted set of jobs,
-- by due time in milliseconds. While a lane is leased or resting, its hold key exists.
--
-- A lane named `OWNER/...` or `OWNER|...` is also listed among its owner's, so that a claim can
-- pass over one agent's backlog without reading it.
--
-- The lanes `a|x` and `b|x` share `x`: only one of them runs at a time, a rest holds for both, and
-- they take turns by a waitlist.
local prefix = KEYS[1]
local seconds, microseconds = unpack(redis.call('TIME'))
local now = seconds * 1000 + math.floor(microseconds / 1000)

-- The score of a claimed job. It sorts first, so a crashed job is the next to be claimed, and
-- scheduling the job again overwrites it, so finishing can tell that there is more to do.
local RUNNING = 0

-- The owner whose lanes stand at the end of any waitlist. `jobs/schedule.py` names it too.
local LAST = '(last)'
-- A waitlist only gives the order, so it can expire.
local WAITLIST_MILLISECONDS = 3600000

-- Return a lane's owner, or '', and what it shares with other lanes, or else its own name.
local function parts(queue, lane)
  local owner, mark, rest = string.match(lane, '^([^/|]+)([/|])(.*)')
  -- A worker's queue is all one agent's, and its lanes are thread ids, which can be anything.
  if not owner or string.find(queue, '^workers/') then return '', lane end
  return owner, mark == '|' and rest or lane
end

local function shared(queue, lane) return (select(2, parts(queue, lane))) end

local function is_shared(queue, lane) return shared(queue, lane) ~= lane end

local function queue_key(queue) return prefix .. 'queue:' .. queue end
local function owners_key(queue) return prefix .. 'owners:' .. queue end
local function owned_key(queue, owner) return prefix .. 'owned:' .. queue .. ':' .. owner end
local function lane_key(queue, lane) return prefix .. 'lane:' .. queue .. ':' .. lane end
local function hold_key(queue, lane) return prefix .. 'hold:' .. queue .. ':' .. shared(queue, lane) end
local function waitlist_key(queue, lane) return prefix .. 'line:' .. queue .. ':' .. shared(queue, lane) end

local function first(key)
  local member, score = unpack(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES'))
  return member, tonumber(score)
end

-- An urgent job's time is scaled down to below any real one, and a low one's is moved past them all.
local URGENT_SCALE, URGENT_BELOW, LOW_FROM = 1e10, 1000, 1e14

local function ranked(due, priority)
  if priority == 'urgent' then return due / URGENT_SCALE end
  return priority == 'low' and due + LOW_FROM or due
end

-- Return the job that a lane runs next, and when it is due.
local function next_job(queue, lane)
  local key = lane_key(queue, lane)
  local job, score = first(key)
  if job and score < URGENT_BELOW then return job, math.min(now, math.floor(score * URGENT_SCALE)) end
  if job and score > now then
    local low = redis.call('ZRANGEBYSCORE', key, LOW_FROM, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
    if low[1] then return low[1], low[2] - LOW_FROM end
  end
  return job, score
end

local function due_job(queue, lane)
  local job, due = next_job(queue, lane)
  return job and due <= now and job
end

-- The value of a hold key under a lease. It names the lane, since several may share the key.
local function lease_value(lane, token) return token .. ' ' .. lane end

-- For how many milliseconds a lane is leased or resting. Below 0 if it is free.
local function held_for(queue, lane) return redis.call('PTTL', hold_key(queue, lane)) end

-- Whether a lane may sleep through a hold. Another lane's lease can end early, and only those on the
-- waitlist hear of it, so any other stays due until a claim puts it there.
local function hears_of_release(queue, lane)
  if not is_shared(queue, lane) or redis.call('ZSCORE', waitlist_key(queue, lane), lane) then return true end
  return (redis.call('GET', hold_key(queue, lane)) or ''):match(' (.*)') == lane
end

local function set_score(key, member, score)
  if score then redis.call('ZADD', key, score, member) else redis.call('ZREM', key, member) end
end

-- Put a lane where it belongs in its queue. Workers sleep until some owner's first lane is due,
-- so they are woken only when that time moves closer.
local function requeue(queue, lane)
  local owner, _, due = parts(queue, lane), next_job(queue, lane)
  local held = held_for(queue, lane)
  if due and held >= 0 and hears_of_release(queue, lane) then due = math.max(due, now + held + 1) end

  local lanes_key = owner == '' and queue_key(queue) or owned_key(queue, owner)
  local _, head = first(lanes_key)
  set_score(queue_key(queue), lane, due)
  if owner ~= '' then
    set_score(lanes_key, lane, due)
    set_score(owners_key(queue), owner, select(2, first(lanes_key)))
  end
  if due and (not head or due < head) then redis.call('PUBLISH', prefix .. 'signals', queue) end
end

-- Add or move a job. Most are behind their lane's first job, or urgent as that is, and so leave the
-- lane's place in the queue as it was.
local function schedule(queue, lane, job, score)
  local key, rank = lane_key(queue, lane), tonumber(score)
  local head, head_rank = first(key)
  redis.call('ZADD', key, score, job)
  if head and redis.call('ZSCORE', queue_key(queue), lane) then
    local is_behind = head ~= job and head_rank <= rank and rank < LOW_FROM
    if is_behind or math.max(head_rank, rank) < URGENT_BELOW then return end
  end
  requeue(queue, lane)
end

local function join_waitlist(queue, lane)
  local key = waitlist_key(queue, lane)
  -- Behind the last, since the clock cannot order two that join in one millisecond.
  local last = redis.call('ZREVRANGEBYSCORE', key, '(inf', '-inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
  redis.call('ZADD', key, 'NX', parts(queue, lane) == LAST and 'inf' or (last or 0) + 1, lane)
  redis.call('PEXPIRE', key, WAITLIST_MILLISECONDS)
end
