"""Figures, and the self-contained page that holds them. `fastbid.plots` names the public plots."""
