"""Has a real model do real tasks through scrimp. docs/benchmarks.md gives the method."""
