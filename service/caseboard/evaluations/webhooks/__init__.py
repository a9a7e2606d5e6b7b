"""Webhooks: signed calls to a tenant's server when an evaluation ends or pauses, or on an alarm."""
