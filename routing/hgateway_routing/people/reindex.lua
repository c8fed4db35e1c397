-- Put right a request's entries in sorted sets, unless it has changed since it was read.
local prefix, id, version, commands = KEYS[1], ARGV[1], ARGV[2], cjson.decode(ARGV[3])

if (redis.call('HGET', prefix .. 'request:' .. id, 'version') or '0') ~= version then return end
for _, command in ipairs(commands) do redis.call(unpack(command)) end
