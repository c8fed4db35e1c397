-- Take from every counter or from none, in the commit of a go-ahead that no person gave.
-- Returns what stands in the way: 0 if the agent is paused, or else the number of the draw.
local function spend(agent, draws)
  if redis.call('HEXISTS', prefix .. 'paused', agent) == 1 then return 0 end

  for index, draw in ipairs(draws) do
    local used, most, ends = unpack(redis.call('HMGET', prefix .. draw.counter, 'used', 'most', 'ends'))
    -- A budget's limit is that of today's file. A grant has only what its own commit gave it.
    if draw.per then most = draw.most elseif not ends or tonumber(ends) <= now then return index end
    -- The margin is for sums such as 0.1 + 0.2.
    if (tonumber(used) or 0) + tonumber(draw.amount) > tonumber(most) * (1 + 1e-14) then return index end
  end

  for _, draw in ipairs(draws) do
    local key = prefix .. draw.counter
    redis.call('HINCRBYFLOAT', key, 'used', draw.amount)
    if draw.per then
      -- A period starts with its first draw, and a reload may shorten it.
      local left, budgets = redis.call('PTTL', key), prefix .. 'budgets'
      redis.call('HSET', key, 'rule', draw.rule, 'by', draw.by, 'most', draw.most)
      if left < 0 or left > tonumber(draw.per) then
        redis.call('PEXPIRE', key, draw.per)
        redis.call('ZREMRANGEBYSCORE', budgets, '-inf', now)
        redis.call('ZADD', budgets, now + draw.per, draw.counter)
        if redis.call('PTTL', budgets) < tonumber(draw.per) then redis.call('PEXPIRE', budgets, draw.per) end
      end
    end
  end
end
