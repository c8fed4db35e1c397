-- Delete these events on an operator's order. Each run of numbers is noted, so that it is no gap.
-- ARGV has pairs of an id and a number, in order.
if head ~= '' then return 0 end

local count = 0
for index = 1, #ARGV, 2 do
  if redis.call('XDEL', audit_key, ARGV[index]) == 1 then
    local seq = ARGV[index + 1] - offset
    local run = redis.call('ZRANGEBYSCORE', dropped_key, seq - 1, seq - 1)[1]
    if run then redis.call('ZREM', dropped_key, run) end
    redis.call('ZADD', dropped_key, seq, string.format('%d-%d', run and run:match('%d+') or seq, seq))
    count = count + 1
  end
end
return count
