"""Time iqprobe beside its peers: `python -m benchmarks [ROW...]`. See docs/benchmarks.md."""
