"""The same algorithms in other tools, as their best users would write them."""
