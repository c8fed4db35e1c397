-- Stop at the result of a tool that has `trust`, and return what that is to be evaluated on.
do
  local plan = cjson.decode(ARGV[1])
  if plan.trusted then
    local call = redis.call('HMGET', awaited_key(plan.owner, plan.call), 'session', 'tool', 'facts')
    if plan.trusted[call[2] or ''] then return {'trusted', unpack(call)} end
  end
end
