"""The best bidding functions in hindsight, one class of functions a file."""
