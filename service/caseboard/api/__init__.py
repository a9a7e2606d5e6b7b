"""The Litestar application, and what all its routes share."""
