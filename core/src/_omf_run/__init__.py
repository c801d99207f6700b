"""`omf run` inside each process of a program. It imports torch only if the program does."""
