from .base import Settings


class ExperimentSettings(Settings):
    pass
