"""Work that a commit has scheduled, run under a lease."""
