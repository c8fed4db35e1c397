-- Delete the events from before a time, unless they are waiting for an archive.
local before = ARGV[1]

local seq = head == '' and nearest('XREVRANGE', '(' .. before .. '-0')
if seq then trim(before, seq) end
