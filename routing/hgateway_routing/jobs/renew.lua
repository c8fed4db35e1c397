-- Extend a lease that is still held.
local queue, lane, token, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

if redis.call('GET', hold_key(queue, lane)) ~= token then return 'LOST' end
for _, key in ipairs(hold_keys(queue, lane)) do redis.call('PEXPIRE', key, lease) end
place(queue, lane)
return 'RENEWED'
