"""CEL as rules use it: its syntax tree, what an expression reads and costs, and the engine."""
