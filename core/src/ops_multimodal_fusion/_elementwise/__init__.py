"""The Python of declared formulas."""
