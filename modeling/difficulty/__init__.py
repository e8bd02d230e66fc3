"""Predicting how slow a trial is from its photograph and two dots, and choosing images by it."""
