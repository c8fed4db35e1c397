-- Give a page of one lane's jobs today's kinds and lanes. Returns the next page's cursor, or '0'.
local queue, lane, cursor = unpack(ARGV)
local RENAMED = {alarm = 'log_alert', announce = 'post_alert'}
local SHARED = {post = true, redraw = true, recheck = true, remind = true, announce = true}

-- What joins the agent to a lane of 0.1, which named none. Nothing for any other lane.
local function separator(kind)
  if queue == 'clock' then return not lane:find('/') and '/' end
  if queue ~= 'slack' or is_shared(queue, lane) then return nil end
  return lane == 'vet' and '/' or SHARED[kind] and '|'
end

local function agent_of(id)
  local record = redis.call('HGET', prefix .. 'request:' .. id, 'record')
  local is_read, agent = pcall(function() return cjson.decode(record).agent end)
  return is_read and agent
end

local following, found = unpack(redis.call('ZSCAN', lane_key(queue, lane), cursor, 'COUNT', 200))
for index = 1, #found, 2 do
  local job, score = found[index], found[index + 1]
  local kind, rest = job:match('^(%S*)(.*)')
  local agent = separator(kind) and agent_of(rest:match('%S+') or '')
  if agent or RENAMED[kind] then
    local new_lane = agent and agent .. separator(kind) .. lane or lane
    redis.call('ZREM', lane_key(queue, lane), job)
    redis.call('ZADD', lane_key(queue, new_lane), 'LT', score, (RENAMED[kind] or kind) .. rest)
    requeue(queue, new_lane)
  end
end
requeue(queue, lane)
return following
