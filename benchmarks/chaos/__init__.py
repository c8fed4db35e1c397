"""Real graphs ask through three replicas while everything around them fails."""
