-- Returns how many are ready, delayed and leased, and the age of the first that is ready.
local q = queue(ARGV[1])
local due, lapsed = redis.call('ZCOUNT', q.waiting, '-inf', NOW), redis.call('ZCOUNT', q.leased, '-inf', NOW)

local oldest = math.min(first(q.waiting), now)
for _, at in ipairs(select(2, expired(q))) do oldest = math.min(oldest, at) end
for _, entry in ipairs(redis.call('XRANGE', q.inbox, '-', '+', 'COUNT', 1)) do
  oldest = math.min(oldest, addedAt(entry))
end
return {
  due + lapsed + redis.call('XLEN', q.inbox),
  redis.call('ZCARD', q.waiting) - due,
  redis.call('ZCARD', q.leased) - lapsed,
  now - oldest,
}
