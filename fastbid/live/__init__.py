"""Bidding in real time with any policy."""
