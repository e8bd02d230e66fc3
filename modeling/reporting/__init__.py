"""A model's own report: one page, with its figures beside it."""
