-- Return the stream's state, and the first and last number that can lie between two entry ids.
local after, before = nearest('XREVRANGE', ARGV[1]), nearest('XRANGE', ARGV[2])
return {left, last, head, (after or left) + 1, before and before - 1 or last}
