"""Times the operators, and reports on their targets."""
