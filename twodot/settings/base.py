"""Settings as TOML: strict to read, commented to write."""

import difflib
import textwrap
import tomllib
from pathlib import Path
from typing import TypeVar, get_args

import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from ..errors import TwodotError

MAX_BYTES = 1_000_000


class Settings(BaseModel):
    """Each field has a default, and a docstring that becomes its comment and its documentation."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )


S = TypeVar("S", bound=Settings)


def load_settings(path: Path | None, model: type[S]) -> S:
    """Read a settings file; with no path, give the defaults."""
    if path is None:
        return model()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TwodotError(f"{path} is over 1 MB, so it is no settings file. Check the path.")
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise TwodotError(f"{path} can't be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TwodotError(f"{path} is not UTF-8. Save it with that encoding.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TwodotError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(model, problem)}" for problem in error.errors())
        raise TwodotError(f"{path}:{problems}") from error


def _explain(model: type[Settings], problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        names = list(_dotted_names(model))
        moved = [name for name in names if name.rpartition(".")[2] == problem["loc"][-1]]
        close = moved or difflib.get_close_matches(key.lower(), names, n=1)
        return f"'{key}' is not a setting." + (f" Did you mean '{close[0]}'?" if close else "")
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    value = "" if isinstance(problem["input"], dict) else f" = {problem['input']!r}"
    return f"{key or 'settings'}{value}: {cause}."


def _dotted_names(model: type[Settings], prefix: str = "") -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        names.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Settings):
                names += _dotted_names(kind, f"{prefix}{name}.")
    return names


def commented_toml(settings: Settings, section: str = "") -> str:
    """Every setting under its explanation. Defaults are commented out, so a preset still rules."""
    values = settings.model_dump(mode="json")
    keys, sections = [], []
    for name, field in type(settings).model_fields.items():
        words = textwrap.wrap(field.description or "", 96)
        comment = "".join(f"# {line}\n" for line in words)
        if isinstance(child := getattr(settings, name), Settings):
            inner = f"{section}.{name}" if section else name
            sections.append(f"\n{comment}[{inner}]\n{commented_toml(child, inner)}")
        else:
            off = "" if name in settings.model_fields_set and child is not None else "# "
            keys.append(f"\n{comment}{off}{name} = {toml_value(values[name])}".rstrip() + "\n")
    return "".join(keys + sections)


def toml_value(value: object) -> str:
    """A value on one line; empty for None, which TOML lacks."""
    if value is None:
        return ""
    holder = tomlkit.array()  # inside an array, a dict is written inline
    holder.append(value)
    return holder.as_string()[1:-1]
