"""Tool calls: judging each, spending its approval once, and recording its result."""
