-- Note when the check of every key's owner began, for as long as that check counts.
redis.call('SET', KEYS[1] .. 'keyrings:checked', ARGV[1], 'EX', ARGV[2])
