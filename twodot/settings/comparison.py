from .base import Settings


class ComparisonSettings(Settings):
    pass
