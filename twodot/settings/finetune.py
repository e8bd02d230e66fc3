from .base import Settings


class FinetuneSettings(Settings):
    pass
