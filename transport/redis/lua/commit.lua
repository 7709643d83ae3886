-- Applies settles in order; commit.go writes ARGV. Returns a note for each settle that
-- did not simply succeed: {settle, 'lost'}, {settle, 'conflict', name} for each key at
-- fault, or {settle, 'duplicate', message, id}.

-- Read and check everything before the first write.
checkAccess()
local queues, settles, at, touched = {}, {}, 1, 0

local function queueNamed(name)
  local q = queues[name]
  if not q then
    q = writable(name)
    q.keys, q.held, q.removed = {}, {}, {}
    queues[name] = q
  end
  return q
end

-- items reads a count, then that many lists of width arguments.
local function items(width)
  local list = {}
  for i = 1, tonumber(ARGV[at]) do
    list[i] = {unpack(ARGV, at + 1, at + width)}
    at = at + width
  end
  at = at + 1
  return list
end

while ARGV[at] do
  -- Its keys are ARGV[first] to ARGV[last]. Each is a settle, and only acks have several.
  local s = {op = ARGV[at], first = at, last = at}
  if s.op ~= 'send' then
    s.queue, s.token, s.first, s.last = queueNamed(ARGV[at + 1]), ARGV[at + 2], at + 4, at + 3 + ARGV[at + 3]
    local keys = s.queue.keys
    local shift = #keys + 1 - s.first
    for i = s.first, s.last do keys[i + shift] = ARGV[i] end
  end
  at = s.last + 1
  if s.op == 'send' or s.op == 'settle' then
    s.reads = items(2)
    s.writes = items(5)
    s.sends = items(7)
    touched = touched + #s.writes
    for _, m in ipairs(s.sends) do
      queueNamed(m[1])
      if m[6] ~= '' then touched = touched + 1 end
    end
  end
  settles[#settles + 1] = s
end

if touched > 0 then
  checkWritable(state.values)
  checkWritable(uniques.ids)
  checkTypes('hash', state.values, state.versions, uniques.ids)
  checkTypes('zset', state.names, state.expiry, uniques.expiry)
end
for _, q in pairs(queues) do
  for i, record in ipairs(bulk('HMGET', q.records, q.keys)) do q.held[q.keys[i]] = record end
end

-- less compares integers as text, since Lua's numbers hold only 53 bits.
local function less(a, b)
  local negative = string.sub(a, 1, 1) == '-'
  if negative ~= (string.sub(b, 1, 1) == '-') then return negative end
  if negative then a, b = b, a end
  return #a < #b or (#a == #b and a < b)
end

-- canAdd takes the bound past which adding amount would overflow.
local function canAdd(name, amount, bound)
  local kind = lookup(name)
  if kind ~= 'i' then return not kind end
  local value = redis.call('HGET', state.values, name)
  if less(amount, '0') then return not less(value, bound) end
  return not less(bound, value)
end

local notes = {}

local function conflicts(i, s)
  local before = #notes
  for _, r in ipairs(s.reads) do
    if select(2, lookup(r[1])) ~= r[2] then notes[#notes + 1] = {i, 'conflict', r[1]} end
  end
  for _, w in ipairs(s.writes) do
    if w[2] == 'add' and not canAdd(w[1], w[3], w[5]) then notes[#notes + 1] = {i, 'conflict', w[1]} end
  end
  return #notes > before
end

local function write(name, op, value, ttl)
  if op == 'delete' then return delete({name}) end
  if op == 'add' and lookup(name) then
    redis.call('HINCRBY', state.values, name, value)
  else
    redis.call('HSET', state.values, name, value)
    redis.call('ZADD', state.names, '0', name)
    if ttl == '0' then
      redis.call('ZREM', state.expiry, name)
    else
      redis.call('ZADD', state.expiry, digits(now + ttl), name)
    end
  end
  redis.call('HSET', state.versions, name, (op == 'data' and 'd' or 'i') .. nextSeq())
end

-- send returns the id of the message that holds the unique key, if one does.
local function send(name, delay, id, type, data, unique, window)
  if unique ~= '' then
    if (tonumber(redis.call('ZSCORE', uniques.expiry, unique)) or 0) > now then
      return redis.call('HGET', uniques.ids, unique)
    end
    holdUnique(unique, id, window)
  end
  add(queues[name], delay == '0' and NOW or digits(now + delay), 'm', id, type, data)
  queues[name].woken = true
end

local function giveBack(q, key)
  local record = q.held[key]
  redis.call('HSET', q.records, key, NO_TOKEN .. string.sub(record, 17))
  redis.call('ZADD', q.waiting, (select(3, parse(record))), key)
  redis.call('ZREM', q.leased, key)
  q.woken = true
end

local function settle(i, s, key)
  local q = s.queue
  if q and not holds(q.held[key], s.token) then
    notes[#notes + 1] = {i, 'lost'}
    return
  end
  if s.sends then
    if conflicts(i, s) then return end
    for _, w in ipairs(s.writes) do write(unpack(w)) end
    for j, m in ipairs(s.sends) do
      local holder = send(unpack(m))
      if holder then notes[#notes + 1] = {i, 'duplicate', j - 1, holder} end
    end
  end
  if not q then return end
  if s.op == 'give back' then giveBack(q, key) else q.removed[#q.removed + 1] = key end
  q.held[key] = nil
end

local index = 0
for _, s in ipairs(settles) do
  for i = s.first, s.last do
    settle(index, s, ARGV[i])
    index = index + 1
  end
end
saveSeq()

for _, q in pairs(queues) do
  flush(q)
  bulk('HDEL', q.data, q.removed)
  bulk('HDEL', q.records, q.removed)
  bulk('ZREM', q.order, q.removed)
  if bulk('ZREM', q.leased, q.removed) ~= #q.removed then bulk('ZREM', q.waiting, q.removed) end
  if q.woken then redis.call('XADD', q.wake, 'MAXLEN', 1, '*', 'wake', '') end
end

-- Remove more expired keys than this batch can have added.
if touched > 0 then sweep(2 * touched + 100) end
return notes
