-- Return the stream's state, its age and size, and Redis's own. `stream.py` names them.
local oldest = redis.call('XRANGE', audit_key, '-', '+', 'COUNT', 1)[1]
local entries = redis.call('XLEN', audit_key)
-- Some hosts forbid MEMORY.
local bytes = oldest and redis.pcall('MEMORY', 'USAGE', audit_key, 'SAMPLES', 50) or 0
if type(bytes) ~= 'number' then bytes = 500 * entries end
local now, used, limit = tonumber(redis.call('TIME')[1]), memory()
return {left, last, head, now, oldest and now - math.floor(time_of(oldest[1]) / 1000) or 0, entries, bytes, used, limit}
