"""Small networks that read grouping, or RT, from a trial's two tokens."""
