"""Real auction logs: reading them, building hints, and replaying policies on them."""
