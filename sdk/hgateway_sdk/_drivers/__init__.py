"""Code that waits for answers in the agent's own process, and resumes its graphs with them."""
