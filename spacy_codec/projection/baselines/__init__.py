"""The methods other than `lattice`: the CODEC paper's search, and the baselines."""
