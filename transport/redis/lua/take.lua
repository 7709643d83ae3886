-- ARGV is the queue, a token, a duration and the keys.
checkAccess()
local q = writable(ARGV[1])
local keys, records, seen = {}, {}, {}
for i = 4, #ARGV do
  local key = ARGV[i]
  local record = redis.call('HGET', q.records, key)
  if record and not seen[key] and not isLeased(q, key) then
    local token, expiries, due, rest = parse(record)
    seen[key], keys[#keys + 1] = true, key
    records[#keys] = token .. ' ' .. expiries .. ' ' .. digits(math.min(due, now)) .. ' ' .. rest
  end
end
return lease(q, keys, records, ARGV[2], tonumber(ARGV[3]))
