"""Practice episodes, which are stored and graded like any other and never ranked."""
