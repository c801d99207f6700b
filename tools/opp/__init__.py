"""The vendor's layout for custom operators."""
