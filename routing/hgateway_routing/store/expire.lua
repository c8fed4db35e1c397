-- Delete a page of the counters whose time has come, and return how many.
local due = redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, ARGV[1])
for _, name in ipairs(due) do
  redis.call('UNLINK', prefix .. name)
  redis.call('ZREM', expiries, name)
end
return #due
