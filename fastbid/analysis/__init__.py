"""From stored trials to conclusions."""
