-- Returns the leased messages, whether the rate held any back, and how long to wait.
local max, maxBytes, token, duration = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
local interval, saved = tonumber(ARGV[6]), tonumber(ARGV[7]) -- nanoseconds, and 0 with no rate
checkAccess()
local q = writable(ARGV[1])
ingest(q, max)

-- These go back to their old place. They keep the token, so the lease works until
-- somebody claims them.
local lapsed, dues = expired(q)
local back = {}
for i, key in ipairs(lapsed) do push(back, dues[i], key) end
bulk('ZADD', q.waiting, back)
bulk('ZREM', q.leased, lapsed)

-- This is Rate.Allow, with lag for how far the rate is behind now.
local allowed, lag, rateField = max, 0, 'rate:' .. q.name
if interval > 0 then
  lag = math.min((now - (tonumber(redis.call('HGET', store, rateField)) or 0)) * 1000, saved)
  if -lag / 2 > interval then lag = 0 end
  allowed = math.max(math.min(math.floor(lag / interval) + 1, max), 0)
end

local keys = redis.call('ZRANGE', q.waiting, '-inf', NOW, 'BYSCORE', 'LIMIT', 0, digits(math.min(allowed + 1, max)))
local throttled = #keys > allowed
keys[allowed + 1] = nil
local records = bulk('HMGET', q.records, keys)
if maxBytes > 0 then
  local bytes = 0
  for i = 1, #keys do
    if bytes > maxBytes then
      keys[i], records[i], throttled = nil, nil, false
    else
      bytes = bytes + string.match(records[i], '^%x+ %d+ %d+ (%d+)')
    end
  end
end

local wait = 0
if #keys > 0 then
  if interval > 0 then
    redis.call('HSET', store, rateField, string.format('%.2f', now + (#keys * interval - lag) / 1000))
  end
elseif throttled then
  wait = math.ceil(-lag / 1000)
else
  wait = math.min(first(q.waiting), first(q.leased)) - now
  if wait == math.huge then wait = 0 end
end
return {lease(q, keys, records, token, duration), throttled and 1 or 0, wait}
