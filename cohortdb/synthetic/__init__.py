"""Invented exports for the demo, the tests and the benchmarks."""
