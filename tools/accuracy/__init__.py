"""`make accuracy` and `make test-neon`. Run with tools/ on PYTHONPATH."""
