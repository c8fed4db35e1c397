"""What agents and the gateway agree on: bodies, limits, codes and masking."""
