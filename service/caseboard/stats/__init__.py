"""Intervals, paired tests and ranks. Pure functions of scores."""
