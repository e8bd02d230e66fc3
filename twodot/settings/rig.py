from .base import Settings


class Rig(Settings):
    pass
