"""What study.toml and rig.toml hold. Each command reads its own section."""

from .analysis import AnalysisSettings
from .base import Settings, load_settings
from .comparison import ComparisonSettings
from .difficulty import DifficultySettings
from .experiment import ExperimentSettings
from .finetune import ClusterSettings, FinetuneSettings
from .modeling import ModelingSettings
from .placement import PlacementSettings
from .rig import Rig
from .simulation import SimulationSettings

__all__ = ["Rig", "Study", "load_settings"]


class Study(Settings):
    placement: PlacementSettings = PlacementSettings()
    """Where `place` puts the dots."""
    experiment: ExperimentSettings = ExperimentSettings()
    """The session, for `run` and `simulate`."""
    simulation: SimulationSettings = SimulationSettings()
    """The true behaviour of simulated participants, for `simulate` and `--autopilot`."""
    analysis: AnalysisSettings = AnalysisSettings()
    """How `analyze` reads and cleans responses."""
    comparison: ComparisonSettings = ComparisonSettings()
    """How `compare` scores models."""
    modeling: ModelingSettings = ModelingSettings()
    """What `model` measures."""
    difficulty: DifficultySettings = DifficultySettings()
    """The `difficulty` predictor of `model` and `predict`."""
    finetune: FinetuneSettings = FinetuneSettings()
    """The recipe of `finetune`."""
    cluster: ClusterSettings = ClusterSettings()
    """SLURM jobs, for `finetune --slurm` and `model --slurm`."""
