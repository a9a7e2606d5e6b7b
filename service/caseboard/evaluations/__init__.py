"""Evaluations, from submission to their last grade. A run is one model's part of an evaluation."""
