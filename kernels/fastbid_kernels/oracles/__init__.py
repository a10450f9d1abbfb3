"""The best bidding functions in hindsight."""
