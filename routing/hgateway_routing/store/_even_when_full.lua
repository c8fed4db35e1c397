-- Let the rest of the script write to a full Redis, which refuses a script only at its first write,
-- and never a deletion. It is for migrations, and the few small writes that operators need to recover.
redis.call('DEL', KEYS[1] .. 'nothing')
