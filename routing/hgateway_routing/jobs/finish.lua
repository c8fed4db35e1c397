-- End a lease. The job is dropped (`retry` below 0), kept at the front (0), or put off that long.
local queue, lane, token, job = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local retry, rest = tonumber(ARGV[5]), tonumber(ARGV[6])
local interval, burst = tonumber(ARGV[7]), tonumber(ARGV[8])
local keeps_turn = ARGV[9] == '1'

if redis.call('GET', hold_key(queue, lane)) ~= lease_value(lane, token) then return 'LOST' end

-- Any other score means that a commit scheduled the job again while it ran. That must stand.
if tonumber(redis.call('ZSCORE', lane_key(queue, lane), job)) == RUNNING then
  if retry < 0 then
    redis.call('ZREM', lane_key(queue, lane), job)
  elseif retry > 0 then
    redis.call('ZADD', lane_key(queue, lane), now + retry, job)
  end
end

-- Pacing: each job books `interval` of the lane's time, which may run `burst` jobs ahead.
if interval > 0 then
  local pace_key = prefix .. 'pace:' .. queue .. ':' .. shared(queue, lane)
  local booked = math.max(redis.call('PTTL', pace_key), 0) + interval
  redis.call('SET', pace_key, '', 'PX', booked)
  rest = math.max(rest, booked - (burst - 1) * interval)
end

redis.call('DEL', hold_key(queue, lane))
if rest > 0 then redis.call('SET', hold_key(queue, lane), 'resting', 'PX', rest) end

if is_shared(queue, lane) then
  -- They were put off until the end of the lease, which has come early.
  for _, waiting in ipairs(redis.call('ZRANGE', waitlist_key(queue, lane), 0, -1)) do
    requeue(queue, waiting)
  end
  if due_job(queue, lane) then
    join_waitlist(queue, lane)
    if keeps_turn and parts(queue, lane) ~= LAST then redis.call('ZADD', waitlist_key(queue, lane), 0, lane) end
  end
end
requeue(queue, lane)
return 'FINISHED'
