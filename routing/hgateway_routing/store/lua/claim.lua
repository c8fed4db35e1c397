-- Lease up to `most` lanes that have work due, and return the first job of each.
-- The reply starts with the milliseconds until the queue next needs a look, or -1.
local queue, token, lease, most = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])

local reply = {-1}
for _, lane in ipairs(redis.call('ZRANGEBYSCORE', queue_key(queue), '-inf', now, 'LIMIT', 0, most)) do
  local job, due = first(lane_key(queue, lane))
  if job and due <= now and redis.call('SET', hold_key(queue, lane), token, 'NX', 'PX', lease) then
    redis.call('ZADD', lane_key(queue, lane), RUNNING, job)
    table.insert(reply, {lane, job})
  end
  place(queue, lane)
end

local _, next_due = first(queue_key(queue))
if next_due then reply[1] = math.max(0, next_due - now) end
return reply
