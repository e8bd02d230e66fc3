"""Adapters between the session and real or imagined hardware."""
