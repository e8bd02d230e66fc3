"""The behaviour report: one page, with its figures beside it."""
