"""Episodes, their submissions and their grades."""
