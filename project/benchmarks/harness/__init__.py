"""What the benchmarks share: data sets, a cache, timing and tables."""
