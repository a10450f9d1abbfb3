"""The paper's claims, the studies that test them, and the rules that judge them."""
