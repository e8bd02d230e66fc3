from .base import Settings


class DifficultySettings(Settings):
    pass
