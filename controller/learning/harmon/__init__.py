"""Harmon, Baird and Klopf's four learners."""
