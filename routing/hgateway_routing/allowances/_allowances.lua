-- A budget's counter keeps `spent`: "TIME:AMOUNT " for what went ahead in the last period, oldest
-- first. `allowances/limits.py` explains the slices, and counts in the same way.
local BUDGET_SLICES = 100

-- The counter's `spent` with this draw added, or nothing if that would pass the limit.
local function with_draw(draw)
  local period, amount = tonumber(draw.per), tonumber(draw.amount)
  local width, used, kept, latest = math.ceil(period / BUDGET_SLICES), 0, {}, now
  local stored = redis.call('HGET', prefix .. draw.counter, 'spent') or ''
  for entry, at, spent in stored:gmatch('((%d+):(%S+) )') do
    at, spent = tonumber(at), tonumber(spent)
    if at + period >= now then
      used = used + spent
      if math.floor(at / width) < math.floor(now / width) then
        kept[#kept + 1] = entry
      else
        -- An entry is ahead of `now` if Redis's clock was set back.
        amount, latest = amount + spent, math.max(latest, at)
      end
    end
  end
  -- The margin, and rounding to 15 digits, are for sums such as 0.1 + 0.2.
  if used + tonumber(draw.amount) > tonumber(draw.most) * (1 + 1e-14) then return nil end
  return table.concat(kept) .. string.format('%d:%.15g ', latest, amount)
end

-- Write a budget's counter, and keep it and its place in the list for one period.
local function save_budget(draw, spent)
  local key, budgets, lifetime = prefix .. draw.counter, prefix .. 'budgets', draw.per + 1
  redis.call('HSET', key, 'spent', spent, 'rule', draw.rule, 'by', draw.by, 'most', draw.most, 'per', draw.per)
  redis.call('PEXPIRE', key, lifetime)
  redis.call('ZREMRANGEBYSCORE', budgets, '-inf', now)
  redis.call('ZADD', budgets, now + lifetime, draw.counter)
  if redis.call('PTTL', budgets) < lifetime then redis.call('PEXPIRE', budgets, lifetime) end
end

local function grant_has_room(draw)
  local used, most, ends = unpack(redis.call('HMGET', prefix .. draw.counter, 'used', 'most', 'ends'))
  return ends and tonumber(ends) > now and (tonumber(used) or 0) + draw.amount <= tonumber(most)
end

-- Take from every counter or from none, in the commit of a go-ahead that no person gave.
-- Returns what stands in the way: 0 if the agent is paused, or else the number of the draw.
local function spend(agent, draws)
  if redis.call('HEXISTS', prefix .. 'paused', agent) == 1 then return 0 end

  local after = {}
  for index, draw in ipairs(draws) do
    -- A budget's limit is that of today's file. A grant has only what its own commit gave it.
    if draw.per then after[index] = with_draw(draw) else after[index] = grant_has_room(draw) end
    if not after[index] then return index end
  end

  for index, draw in ipairs(draws) do
    if draw.per then
      save_budget(draw, after[index])
    else
      redis.call('HINCRBYFLOAT', prefix .. draw.counter, 'used', draw.amount)
    end
  end
end
