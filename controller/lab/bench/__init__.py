"""Learners compared over plants and seeds."""
