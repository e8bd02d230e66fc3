from .base import Settings


class SimulationSettings(Settings):
    pass
