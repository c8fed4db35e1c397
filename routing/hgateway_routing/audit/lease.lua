-- Take a lease for some milliseconds or, with 0, give it up. Unlike a job's, it works when full.
local key, token, lifetime = KEYS[1] .. 'audit:lease:' .. ARGV[1], ARGV[2], ARGV[3]

if lifetime ~= '0' then return redis.call('SET', key, token, 'NX', 'PX', lifetime) and 1 or 0 end
if redis.call('GET', key) == token then redis.call('DEL', key) end
