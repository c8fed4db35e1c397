"""What past decisions say about rules. It only ever proposes, and does no I/O."""
