-- Return a person's keys, when everyone's were last checked against Slack, and the time.
local seconds, microseconds = unpack(redis.call('TIME'))
return {
  redis.call('HGET', KEYS[1] .. 'keyrings', ARGV[1]) or '',
  redis.call('GET', KEYS[1] .. 'keyrings:checked') or '0',
  string.format('%d.%06d', seconds, microseconds),
}
