-- A budget's counter keeps `spent`: "TIME:AMOUNT " for what went ahead in the last period, oldest
-- first. `allowances/limits.py` explains the slices, and counts in the same way.
local BUDGET_SLICES = 100

-- Return the counter's `spent` with this charge added, or nothing if that would pass the limit.
local function with_charge(charge)
  local period, amount = tonumber(charge.per), tonumber(charge.amount)
  local width, used, kept, latest = math.ceil(period / BUDGET_SLICES), 0, {}, now
  local stored = redis.call('HGET', prefix .. charge.counter, 'spent') or ''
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
  if used + tonumber(charge.amount) > tonumber(charge.most) * (1 + 1e-14) then return nil end
  return table.concat(kept) .. string.format('%d:%.15g ', latest, amount)
end

-- Write a budget's counter, and keep it and its entry in the list for one period.
local function save_budget(charge, spent)
  local key, budgets, lifetime = prefix .. charge.counter, prefix .. 'budgets', charge.per + 1
  redis.call('HSET', key, 'spent', spent, 'rule', charge.rule, 'by', charge.by, 'most', charge.most, 'per', charge.per)
  expire_at(key, now + lifetime)
  redis.call('ZREMRANGEBYSCORE', budgets, '-inf', now)
  redis.call('ZADD', budgets, now + lifetime, charge.counter)
  expire_at(budgets, math.max(now + lifetime, expiry_of(budgets)))
end

local function grant_has_room(charge)
  local used, most, ends = unpack(redis.call('HMGET', prefix .. charge.counter, 'used', 'most', 'ends'))
  return ends and tonumber(ends) > now and (tonumber(used) or 0) + charge.amount <= tonumber(most)
end

-- Take from every counter or from none, in the commit of a go-ahead that no person gave.
-- Returns what stands in the way: 0 if the agent is paused, or else the number of the charge.
local function spend(agent, charges)
  if redis.call('HEXISTS', prefix .. 'paused', agent) == 1 then return 0 end

  local after = {}
  for index, charge in ipairs(charges) do
    -- A budget's limit is that of today's file. A grant has only what its own commit gave it.
    if charge.per then after[index] = with_charge(charge) else after[index] = grant_has_room(charge) end
    if not after[index] then return index end
  end

  for index, charge in ipairs(charges) do
    if charge.per then
      save_budget(charge, after[index])
    else
      redis.call('HINCRBYFLOAT', prefix .. charge.counter, 'used', charge.amount)
    end
  end
end
