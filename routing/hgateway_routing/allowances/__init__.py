"""What may go ahead unasked: budgets, grants, and the switch that pauses an agent."""
