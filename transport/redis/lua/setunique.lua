-- Takes the name, the id and the time left of each unique key.
checkAccess()
checkWritable(uniques.ids)
checkTypes('hash', uniques.ids)
checkTypes('zset', uniques.expiry)
for i = 1, #ARGV, 3 do
  holdUnique(ARGV[i], ARGV[i + 1], ARGV[i + 2])
end
return {}
