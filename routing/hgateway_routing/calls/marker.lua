-- Read the marker of a call, if it has one.
return find_marker(ARGV[1])
