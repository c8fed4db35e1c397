-- Migrate a budget's counter from one total, `used`, to dated amounts.
local counter, periods = ARGV[1], cjson.decode(ARGV[2])
local key = prefix .. counter

local used, rule, by, most, spent = unpack(redis.call('HMGET', key, 'used', 'rule', 'by', 'most', 'spent'))
if not used then return end
local per = periods[rule] or redis.call('PTTL', key)
local budget = {counter = counter, rule = rule, by = by, most = most, per = per}
save_budget(budget, string.format('%s%d:%s ', spent or '', now, used))
redis.call('HDEL', key, 'used')
