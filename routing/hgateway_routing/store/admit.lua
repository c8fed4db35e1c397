-- Refuse a new request that there is no room for. It is joined to the commit, to save a round trip.
-- The script calls `use_quota` once nothing else can refuse the request.
local use_quota
do
  local asked = cjson.decode(ARGV[6])
  local size = #ARGV[1] + #ARGV[2] + #ARGV[3] + #ARGV[4] + #(ARGV[7] or '')
  local requests_key = prefix .. 'spent:requests:' .. asked.agent
  local bytes_key = prefix .. 'spent:bytes:' .. asked.agent

  -- Return what a quota has counted in its period, and the milliseconds left of that. A period
  -- starts with the first request after the last has ended, and a reload may shorten it.
  local function quota(key, period)
    local left = expiry_of(key) - now
    if left <= 0 then return 0, 0 end
    if left > tonumber(period) then expire_at(key, now + period) end
    return tonumber(redis.call('GET', key)) or 0, math.min(left, period)
  end

  local function charge(key, total, left, period)
    redis.call('SET', key, string.format('%d', total))
    if left == 0 then expire_at(key, now + period) end
  end

  -- A question that is already known is never refused.
  if redis.call('EXISTS', prefix .. 'request:' .. asked.id) == 1 then return 'SUPERSEDED' end
  local marker = asked.marker and find_marker(asked.marker)
  if marker and not (asked.may_retry and marker:sub(1, 1) == FAILED) then return 'SUPERSEDED' end

  local requests, requests_left = quota(requests_key, asked.rate.period)
  local bytes, bytes_left = quota(bytes_key, asked.bytes.period)
  local used, limit = memory()
  if limit > 0 then
    local is_heavy = bytes > limit * asked.heavy_share
    local ceiling = is_heavy and asked.heavy_ceiling or asked.ceiling
    if used + size > limit * ceiling then return {'memory', math.floor(100 * used / limit)} end
  end
  if asked.max_open and redis.call('ZCARD', prefix .. 'open:' .. asked.agent) >= asked.max_open then
    return {'open', 0}
  end
  if requests >= asked.rate.most then return {'rate', requests_left} end
  if bytes >= asked.bytes.most then return {'bytes', bytes_left} end

  function use_quota()
    charge(requests_key, requests + 1, requests_left, asked.rate.period)
    charge(bytes_key, bytes + size, bytes_left, asked.bytes.period)
  end
end
