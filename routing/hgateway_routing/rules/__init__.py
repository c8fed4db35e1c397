"""The agents and rules of the configuration file, and what they decide. No I/O."""
