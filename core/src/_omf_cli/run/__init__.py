"""`omf run`, and its part in each process. It imports torch only if the program does."""
