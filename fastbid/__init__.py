"""Measure the regret of bidding policies in repeated first-price auctions."""
