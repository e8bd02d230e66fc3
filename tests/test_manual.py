"""The reference pages follow the code, and the manual's examples are valid."""

import inspect
import re
import tomllib
from importlib import import_module

import docstring_parser
import pytest

from scripts import reference
from twodot.settings import Rig, Study

FUNCTIONS = {n: f for n, f in reference.public_objects().items() if inspect.isfunction(f)}


def test_the_reference_pages_are_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run: python -m scripts.reference"


def test_every_setting_is_explained():
    assert not re.findall(r"(?m)^.*\|  \|$", reference.settings_page()), "give these a docstring"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_explains_its_parameters_and_has_an_example(name):
    signature = inspect.signature(FUNCTIONS[name])
    doc = docstring_parser.parse(inspect.getdoc(FUNCTIONS[name]), docstring_parser.Style.NUMPYDOC)
    explained = {word.lstrip("*") for p in doc.params for word in p.arg_name.split(", ")}
    assert explained == set(signature.parameters)
    assert doc.returns or signature.return_annotation is None
    assert doc.examples


def test_every_class_that_a_user_meets_is_explained():
    page = reference.python_page()
    assert {"### TrialSet", "### Comparison", "### GazeReport"} <= set(page.splitlines())
    assert not re.findall(r"(?m)^### (\S+)\n(?:\n#|\Z|\n\w+\()", page), "give these a docstring"


def examples(language):
    pages = (page.read_text(encoding="utf-8") for page in sorted(reference.DOCS.glob("*.md")))
    blocks = re.findall(rf"(?s)```{language}\n(.*?)```", "".join(pages))
    assert blocks
    return blocks


def test_each_example_of_settings_is_a_valid_study_or_rig():
    for text in examples("toml"):
        sections = tomllib.loads(text)
        kind = Rig if set(sections) <= set(Rig.model_fields) else Study
        kind.model_validate(sections)


def test_each_example_of_a_command_has_only_that_commands_options():
    page = (reference.DOCS / "commands.md").read_text(encoding="utf-8")
    helps = dict(re.findall(r"(?s)### (\w+)\n(.*?)(?=\n### |\Z)", page))
    typed = "".join(examples("sh")).replace("\\\n", " ")
    commands = re.findall(r"(?m)^twodot (\w+)(.*)", typed)
    assert commands
    for command, rest in commands:
        known = set(re.findall(r"--[\w-]+", helps[command]))
        assert set(re.findall(r"--[\w-]+", rest)) <= known, f"twodot {command}{rest}"


# Programs that follow a released manual import these.
RELEASED_NAMES = {
    "twodot.analysis": "analyze compare power",
    "twodot.experiment": "exclude run simulate status withdraw",
    "twodot.experiment.checks": "check_rig",
    "twodot.experiment.gaze": "convert_gaze",
    "twodot.formats.trialset": "open_trial_set",
    "twodot.modeling": "Backbone finetune load_backbone model predict rt_map select",
    "twodot.reproduce": "reproduce_paper",
    "twodot.settings.analysis": "AnalysisSettings",
    "twodot.settings.finetune": "FinetuneSettings",
    "twodot.settings.placement": "PlacementSettings",
    "twodot.settings.simulation": "SimulationSettings",
    "twodot.stimuli": "draw_scenes fetch_coco fetch_published place review",
}


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_a_released_name_stays_where_the_manual_showed_it(module):
    for name in RELEASED_NAMES[module].split():
        assert callable(getattr(import_module(module), name))
