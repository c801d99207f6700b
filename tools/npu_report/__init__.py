"""What the first owner of a chip runs, and sends back."""
