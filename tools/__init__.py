"""The programs behind the make targets. At the root of the checkout: `python -m tools --help`."""
