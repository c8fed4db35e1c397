-- Run these commands for a request, unless it has changed since it was read.
local id, version, commands = ARGV[1], ARGV[2], cjson.decode(ARGV[3])

if (redis.call('HGET', KEYS[1] .. 'request:' .. id, 'version') or '0') ~= version then return end
for _, command in ipairs(commands) do redis.call(unpack(command)) end
