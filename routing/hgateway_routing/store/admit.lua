-- Refuse a new request that there is no room for. It is joined to the commit, to save a round trip.
do
  local asked = cjson.decode(ARGV[6])
  local size = #ARGV[1] + #ARGV[2] + #ARGV[3] + #ARGV[4] + #(ARGV[7] or '')
  local requests_key = prefix .. 'spent:requests:' .. asked.agent
  local bytes_key = prefix .. 'spent:bytes:' .. asked.agent

  local function spent(key) return tonumber(redis.call('GET', key)) or 0 end

  -- A period starts with the first request after the last has ended, and a reload may shorten it.
  local function time_left(key, period)
    local left = redis.call('PTTL', key)
    if left >= 0 and left <= tonumber(period) then return left end
    redis.call('PEXPIRE', key, period)
    return tonumber(period)
  end

  -- A question that is already known is never refused.
  if redis.call('EXISTS', prefix .. 'request:' .. asked.id) == 1 then return 'SUPERSEDED' end
  local marker = asked.marker and find_marker(asked.marker)
  if marker and not (asked.may_retry and marker:sub(1, 1) == FAILED) then return 'SUPERSEDED' end

  local used, limit = memory()
  if limit > 0 then
    local is_heavy = spent(bytes_key) > limit * asked.heavy_share
    local ceiling = is_heavy and asked.heavy_ceiling or asked.ceiling
    if used + size > limit * ceiling then return {'memory', math.floor(100 * used / limit)} end
  end
  if asked.max_open and redis.call('ZCARD', prefix .. 'open:' .. asked.agent) >= asked.max_open then
    return {'open', 0}
  end
  if spent(requests_key) >= asked.rate.most then
    return {'rate', time_left(requests_key, asked.rate.period)}
  end
  if spent(bytes_key) >= asked.bytes.most then
    return {'bytes', time_left(bytes_key, asked.bytes.period)}
  end

  redis.call('INCR', requests_key)
  time_left(requests_key, asked.rate.period)
  redis.call('INCRBY', bytes_key, size)
  time_left(bytes_key, asked.bytes.period)
end
