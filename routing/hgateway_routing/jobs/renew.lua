-- Extend a lease that is still held.
local queue, lane, token, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

if redis.call('GET', hold_key(queue, lane)) ~= lease_value(lane, token) then return 'LOST' end
redis.call('PEXPIRE', hold_key(queue, lane), lease)
requeue(queue, lane)
return 'RENEWED'
