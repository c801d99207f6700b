"""The Python of declared solvers, and what their derivatives share."""
