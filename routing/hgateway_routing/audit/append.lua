-- Add an event that is part of no other change.
return append(ARGV[1])
