"""Tenants, their keys and their spend."""
