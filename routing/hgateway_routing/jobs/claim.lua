-- Lease lanes that have work due, and return the first job of each. An owner gets up to `most`,
-- less those that the caller is `running` for it.
-- The reply starts with the milliseconds until the queue next needs a look, or -1.
local queue, token, lease, most = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local running, claimed = cjson.decode(ARGV[5]), {}

local function room(owner) return most - (running[owner] or 0) end

-- Take the next lane off the waitlist of a lane that is free and due, dropping those whose work
-- has been cancelled or put off.
local function next_in_turn(lane)
  while true do
    local waiting = redis.call('ZPOPMIN', waitlist_key(queue, lane))[1]
    if due_job(queue, waiting) then return waiting end
  end
end

local function take(lane)
  local owner, job = parts(queue, lane), due_job(queue, lane)
  redis.call('SET', hold_key(queue, lane), lease_value(lane, token), 'PX', lease)
  redis.call('ZADD', lane_key(queue, lane), RUNNING, job)
  running[owner] = (running[owner] or 0) + 1
  table.insert(claimed, {owner, lane, job})
end

local function try(lane)
  if due_job(queue, lane) then
    if is_shared(queue, lane) then join_waitlist(queue, lane) end
    if held_for(queue, lane) < 0 then
      local turn = is_shared(queue, lane) and next_in_turn(lane) or lane
      take(turn)
      if turn ~= lane then requeue(queue, turn) end
    end
  end
  requeue(queue, lane)
end

local function due_in(key, count)
  return redis.call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', 0, count)
end

for _, owner in ipairs(due_in(owners_key(queue), -1)) do
  if room(owner) > 0 then
    for _, lane in ipairs(due_in(owned_key(queue, owner), room(owner))) do try(lane) end
  end
end
-- The lanes that have no owner, as in a worker's queue.
for _, lane in ipairs(due_in(queue_key(queue), most)) do
  if room(parts(queue, lane)) > 0 then try(lane) end
end

-- An owner with no room is left out: the caller looks again when one of its jobs ends.
local function next_look()
  local lane, due = first(queue_key(queue))
  if not lane or room(parts(queue, lane)) > 0 then return due end
  local owners = redis.call('ZRANGE', owners_key(queue), 0, -1, 'WITHSCORES')
  for index = 1, #owners, 2 do
    if room(owners[index]) > 0 then return tonumber(owners[index + 1]) end
  end
end

local next_due = next_look()
return {next_due and math.max(0, next_due - now) or -1, unpack(claimed)}
