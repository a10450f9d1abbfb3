"""Adversaries: recipes for random rounds. `fastbid.catalog` names them."""
