"""Reads tables of numbers as people and spreadsheets save them."""
