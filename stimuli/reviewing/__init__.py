"""Reviewing a trial set in the browser."""
