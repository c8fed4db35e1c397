-- Runs ahead of commit.lua, to move a request between the lists of two stages.
if ARGV[5] ~= '' then
  local move = cjson.decode(ARGV[5])
  local version = tonumber(redis.call('HGET', prefix .. 'request:' .. move.id, 'version')) or 0
  if version ~= move.version then return 'SUPERSEDED' end

  if move.from then delist(move.from, move.id, move.facets) end
  enlist(move.to, move.id, move.facets, move.score, move.lifetime)
  if move.expired then
    for _, key in ipairs({listed_key(move.to), unpack(list_keys(move.to, move.facets))}) do
      redis.call('ZREMRANGEBYSCORE', key, '-inf', move.expired)
    end
  end
end
