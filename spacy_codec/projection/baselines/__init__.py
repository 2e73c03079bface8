"""The methods other than `lattice`: the paper's search, and those that it is compared with."""
