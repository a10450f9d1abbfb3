"""Bidding policies, one to a file. `fastbid.catalog` names them."""
