-- Takes a cursor of ZSCAN. Returns the next, and then {name, id, time left} for each unique
-- key of this step that has not expired.
local step = redis.call('ZSCAN', uniques.expiry, ARGV[1], 'COUNT', 1000)
local reply, found, seen = {step[1]}, step[2], {}
for i = 1, #found, 2 do
  local name, left = found[i], tonumber(found[i + 1]) - now
  if left > 0 and not seen[name] then
    seen[name] = true
    reply[#reply + 1] = {name, redis.call('HGET', uniques.ids, name), left}
  end
end
return reply
