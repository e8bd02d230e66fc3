"""Reading datasets and tables into one table of responses."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from twodot.console import progress
from twodot.errors import TwodotError
from twodot.files import sha256
from twodot.formats import behavior, published
from twodot.formats.manifest import MANIFEST, read_manifest
from twodot.formats.trialset import TrialSet
from twodot.settings.analysis import AnalysisSettings, Codes, Columns
from twodot.tables import read_table

from .bids import dataset_around, read_bids
from .columns import header_names
from .design import describe_trials, with_image_ids
from .long import is_our_own, read_long
from .merge import merge
from .source import Source
from .wide import is_wide, read_wide

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx")


@dataclass(frozen=True)
class Inputs:
    responses: pd.DataFrame
    design: pd.DataFrame  # a row a main trial
    descriptions: dict[str, str]  # input's name -> how it was read
    hashes: dict[str, str]
    experiment: dict[str, object]  # the settings that all datasets share, or empty
    notes: list[str]


def read_inputs(
    paths: Sequence[Path], settings: AnalysisSettings, trials: TrialSet | None = None
) -> Inputs:
    if not paths:
        raise TwodotError("There is nothing to analyse. Give a dataset's folder, or a table.")
    found = [item for path in paths for item in _expand(Path(path))]
    unique = list({path.resolve(): path for path in found}.values())
    notes = ["An input was given twice, and is read once."] * (len(unique) < len(found))
    sources = [_read(path, settings) for path in progress(unique, "Reading")]
    if trials is not None:
        sources = [replace(s, responses=with_image_ids(s.responses, trials)) for s in sources]
    names = _short_names(unique)
    if settings.separate_ids:
        for name, source in zip(names, sources, strict=True):
            source.responses["participant"] = f"{name}:" + source.responses["participant"]
    responses, merge_notes = merge(sources, names, settings)
    listed = [source.trials for source in sources if source.trials is not None]
    design, set_notes = describe_trials(responses, listed, trials)
    if trials is not None and trials.manifest.synthetic_images:
        responses["synthetic_images"] = 1
    alike = all(source.experiment == sources[0].experiment for source in sources)
    if len({repr(source.experiment) for source in sources if source.experiment}) > 1:
        notes.append("These datasets differ in their timing or fixation window, and are pooled.")
    named = list(zip(names, sources, strict=True))
    return Inputs(
        responses,
        design,
        {name: source.description for name, source in named},
        {
            name if file == source.path else f"{name}/{file.name}": sha256(file)
            for name, source in named
            for file in source.files
        },
        sources[0].experiment if alike else {},
        [*notes, *(note for source in sources for note in source.notes), *merge_notes, *set_notes],
    )


def _expand(path: Path) -> list[Path]:
    """A folder of tables stands for its tables, and a behaviour folder for its responses."""
    if not path.exists():
        raise TwodotError(f"{path} doesn't exist. Check the path.")
    if path.is_file() or dataset_around(path):
        return [path]
    if (path / MANIFEST).is_file():
        read_manifest(path, behavior.KIND)
        return [path / behavior.RESPONSES]
    tables = sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in TABLE_SUFFIXES and not file.name.startswith((".", "~$"))
    )
    if not tables:
        raise TwodotError(f"{path} is no dataset, and holds no tables. Check the path.")
    return tables


def _read(path: Path, settings: AnalysisSettings) -> Source:
    if around := dataset_around(path):
        return read_bids(*around)
    table = read_table(path, [*header_names(settings.columns), *published.COLUMNS])
    if is_our_own(table):  # which a lab's mapping doesn't describe
        plain = {"columns": Columns(), "codes": Codes(), "rt_unit": "ms"}
        return read_long(table, settings.model_copy(update=plain))
    if is_wide(table) and not settings.columns.rt:
        return read_wide(table, settings)
    return read_long(table, settings)


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    parts = [Path(os.path.normpath(path.absolute())).parts for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["/".join(path[-depth:]) for path in parts]
        if len(set(names)) == len(names):
            break
    return names
