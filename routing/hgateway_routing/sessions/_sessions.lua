-- A session is a hash of its counts and flags, and three keys beside it that expire with it: the
-- `log` of what it knows, the `origins` of what outputs held, and its `timeline`. A marker outlives
-- them and cannot be evicted, so that counts which start again are not taken for whole.
local SESSION_MOST_AGE, SESSION_MARKER_AGE = 7 * 86400000, 30 * 86400000
local SESSION_MOST_COUNTS, SESSION_TIMELINE = 500, 200

-- An allowed call is kept under its owner's name until its first result.
local function awaited_key(owner, call_id)
  return prefix .. 'session-call:' .. owner .. ':' .. call_id
end

-- Say whether the counts that rules have read are no longer the session's.
local function session_has_moved(session)
  local key = prefix .. 'session:' .. session.key
  for name, count in pairs(session.counts) do
    local stored, lapsed = unpack(redis.call('HMGET', key, name, 'lapsed'))
    if lapsed or (tonumber(stored) or 0) ~= count then return true end
  end
end

-- Return a session's key and when it began. One that is not there is begun.
local function open_session(name)
  local key = prefix .. 'session:' .. name
  local began = redis.call('HGET', key, 'began')
  if not began then
    began = string.format('%d', now)
    redis.call('HSET', key, 'began', began)
    if redis.call('SETNX', key .. ':marker', '') == 0 then redis.call('HSET', key, 'lapsed', 1) end
    expire_at(key .. ':marker', now + SESSION_MARKER_AGE)
  end
  return key, began
end

local function count_in_session(key, name)
  if redis.call('HINCRBY', key, name, 1) == 1 and redis.call('HLEN', key) > SESSION_MOST_COUNTS then
    redis.call('HDEL', key, name)
    redis.call('HSET', key, 'lapsed', 1)
  end
end

-- Add to the timeline and renew the session. This is the last step of every write.
local function note_in_session(key, began, ttl, call_id, entry)
  local timeline = key .. ':timeline'
  if redis.call('RPUSH', timeline, string.format('%d %s ', now, call_id) .. entry) > SESSION_TIMELINE then
    redis.call('LPOP', timeline)
  end
  local ends = string.format('%d', math.min(now + ttl, began + SESSION_MOST_AGE))
  for _, part in ipairs({'', ':log', ':origins', ':timeline'}) do redis.call('PEXPIREAT', key .. part, ends) end
end

-- Note a call. One that is allowed is counted, and its result is awaited.
local function call_in_session(session, call_id)
  local key, began = open_session(session.key)
  if session.allowed then
    count_in_session(key, 'ran:' .. session.allowed)
    local awaited = awaited_key(session.owner, call_id)
    redis.call('HSET', awaited, 'session', session.key, 'began', began, 'tool', session.allowed, 'facts', session.facts)
    redis.call('PEXPIRE', awaited, session.ttl)
  end
  note_in_session(key, began, session.ttl, call_id, session.entry)
end
