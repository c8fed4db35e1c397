-- Count what an observed budget would have spent. Returns what `spend` does.
return spend(ARGV[1], cjson.decode(ARGV[2]))
