"""Models: the rows of a leaderboard."""
