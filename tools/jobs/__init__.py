"""`make bench-jobs`: whole programs, timed and checked with and without `override()`."""
