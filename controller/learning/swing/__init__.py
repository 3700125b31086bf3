"""The learner `hdp-swing`, which learns to swing a pole up and then to balance it."""
