"""Plays a batch of episodes against a model."""
