"""Studies: describing, planning and running them."""
