"""The numbers of the behaviour report, each a function of the cleaned responses."""
