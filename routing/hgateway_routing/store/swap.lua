-- Replace a key's value if it is still the one that was read. An empty value stands for none.
local key, old, new = KEYS[1], ARGV[1], ARGV[2]

if (redis.call('GET', key) or '') ~= old then return end
-- A full Redis refuses a script only at its first write, and never a deletion.
redis.call('DEL', key)
if new ~= '' then redis.call('SET', key, new) end
