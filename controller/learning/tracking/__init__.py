"""Following a goal: what is asked for, and how a linear learner is steered there."""
