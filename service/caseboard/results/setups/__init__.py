"""Ways to put models to work, and whether each keeps to an error bound."""
