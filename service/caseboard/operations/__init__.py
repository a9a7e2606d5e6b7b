"""What an operator needs to keep the service well: metrics, checks and key rotation."""
