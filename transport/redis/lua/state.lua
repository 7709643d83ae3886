-- State is kept by "SCOPE\0NAME". Nothing here has a Redis TTL, so a volatile-*
-- eviction policy cannot touch it, and scripts sweep what has expired.
local state = {
  values = prefix .. 'state:values',     -- hash: bytes, or an integer
  versions = prefix .. 'state:versions', -- hash: d for bytes or i for an integer, then the version
  names = prefix .. 'state:names',       -- sorted set, by name
  expiry = prefix .. 'state:expiry',     -- sorted set, by time
}
local uniques = {ids = prefix .. 'unique:ids', expiry = prefix .. 'unique:expiry'}

-- lookup returns a live key's kind, its version and its time left, which is 0 for ever.
local function lookup(name)
  local version = redis.call('HGET', state.versions, name)
  local expires = version and tonumber(redis.call('ZSCORE', state.expiry, name))
  if not version or (expires and expires <= now) then return nil, '0' end
  return string.sub(version, 1, 1), string.sub(version, 2), expires and expires - now or 0
end

local function delete(names)
  bulk('HDEL', state.values, names)
  bulk('HDEL', state.versions, names)
  bulk('ZREM', state.names, names)
  bulk('ZREM', state.expiry, names)
end

local function holdUnique(name, id, window)
  redis.call('HSET', uniques.ids, name, id)
  redis.call('ZADD', uniques.expiry, digits(now + window), name)
end

-- sweep removes up to n expired state keys and n expired unique keys, and returns how many.
local function sweep(n)
  local function lapsed(key) return redis.call('ZRANGE', key, '-inf', NOW, 'BYSCORE', 'LIMIT', 0, n) end
  local names, keys = lapsed(state.expiry), lapsed(uniques.expiry)
  delete(names)
  bulk('HDEL', uniques.ids, keys)
  bulk('ZREM', uniques.expiry, keys)
  return #names + #keys
end
