-- Read a session's hash, and as much of its log as the caller lacks.
local key, offset, ending = KEYS[1] .. 'session:' .. ARGV[1], tonumber(ARGV[2]), ARGV[3]

local fields = redis.call('HGETALL', key)
if #fields == 0 and redis.call('EXISTS', key .. ':marker') == 1 then fields = {'lapsed', '1'} end
-- Each line ends at random, so this fails if the log has expired or been rolled back since.
if offset > 0 and redis.call('GETRANGE', key .. ':log', offset - #ending, offset - 1) ~= ending then offset = 0 end
return {fields, offset, redis.call('GETRANGE', key .. ':log', offset, -1)}
