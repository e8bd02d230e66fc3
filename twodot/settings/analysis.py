from .base import Settings


class AnalysisSettings(Settings):
    pass
