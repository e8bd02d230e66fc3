"""The two-dot task: are two dots on a photograph on the same object?"""

from importlib.metadata import version

from .errors import TwodotError

__version__ = version("twodot")
__all__ = ["TwodotError", "__version__"]
