"""`adhdp` and `hdp`: a quadratic critic and a linear actor."""
