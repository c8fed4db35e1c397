-- Each stage's requests by agent, key and thread, with the scores that they have in the stage.
--
-- These lists can be made again from the stage, and `list:STAGE` says which requests are in them.
-- It differs from the stage where an earlier release wrote, or once it has expired. Its life is
-- never extended, so it expires before any list that it vouches for.
local function listed_key(stage) return KEYS[1] .. 'list:' .. stage end

local function list_keys(stage, facets)
  local keys = {}
  for facet, value in pairs(facets) do
    table.insert(keys, listed_key(stage) .. ':' .. facet .. ':' .. value)
  end
  return keys
end

-- None for a record that is gone or damaged.
local function stored_facets(id)
  local is_read, facets = pcall(function()
    local record = cjson.decode(redis.call('HGET', KEYS[1] .. 'request:' .. id, 'record'))
    return {agent = record.agent, key = record.question.hitl_key, thread = record.thread_id}
  end)
  return is_read and facets or {}
end

local function enlist(stage, id, facets, score, lifetime)
  redis.call('ZADD', listed_key(stage), score, id)
  if redis.call('PTTL', listed_key(stage)) < 0 then
    redis.call('PEXPIRE', listed_key(stage), lifetime)
  end
  for _, key in ipairs(list_keys(stage, facets)) do
    redis.call('ZADD', key, score, id)
    redis.call('PEXPIRE', key, lifetime)
  end
end

local function delist(stage, id, facets)
  redis.call('ZREM', listed_key(stage), id)
  for _, key in ipairs(list_keys(stage, facets)) do redis.call('ZREM', key, id) end
end
