"""Who is asked and who may answer: agents, rules and the access check."""
