"""Users' own policies, experts, rates and adversaries."""
