"""The `loan-underwriting` environment."""
