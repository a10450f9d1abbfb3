"""Playing policies and an oracle on the rounds of a source."""
