-- Run one command, which a full Redis would refuse outside a script.
return redis.call(unpack(ARGV))
