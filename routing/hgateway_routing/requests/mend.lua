-- One step of bringing a stage's lists in line with it. Returns the cursor of the next, or '0'.
local stage, lifetime, pass, cursor = unpack(ARGV)
local stage_key = KEYS[1] .. 'stage:' .. stage

local scanned = pass == 'add' and stage_key or listed_key(stage)
local following, found = unpack(redis.call('ZSCAN', scanned, cursor, 'COUNT', 500))
for index = 1, #found, 2 do
  local id, score = found[index], found[index + 1]
  if not redis.call('ZSCORE', stage_key, id) then
    delist(stage, id, stored_facets(id))
  elseif not redis.call('ZSCORE', listed_key(stage), id) then
    enlist(stage, id, stored_facets(id), score, lifetime)
  end
end
return following
