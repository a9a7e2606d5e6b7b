"""Public suites: boards that anyone may read, and the evaluations entered for them."""
