-- Lease up to `most` lanes that have work due, and return the first job of each.
-- The reply starts with the milliseconds until the queue next needs a look, or -1.
local queue, token, lease, most = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local claimed = {}
for _, lane in ipairs(redis.call('ZRANGEBYSCORE', queue_key(queue), '-inf', now, 'LIMIT', 0, most)) do
  local job, due = first(lane_key(queue, lane))
  if job and due <= now and redis.call('SET', hold_key(queue, lane), token, 'NX', 'PX', lease) then
    redis.call('ZADD', lane_key(queue, lane), RUNNING, job)
    table.insert(claimed, {lane, job})
  end
  place(queue, lane)
end

local _, next_due = first(queue_key(queue))
local wait = next_due and math.max(0, next_due - now) or -1
return {wait, unpack(claimed)}
