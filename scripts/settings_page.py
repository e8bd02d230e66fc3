"""Write docs/settings.md from the settings' own docstrings."""

from pathlib import Path

from twodot.settings import Rig, Study
from twodot.settings.base import Settings, toml_value

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRO = """# Settings

<!-- Written by scripts/settings_page.py. -->

`twodot init STUDY` writes both files with every setting commented out at its default. Commands
take them as `--study FILE` and `--rig FILE`, and each reads its own section. A mistyped key or an
impossible value stops the command, which names it. An empty default means "not set".
"""


def section(settings: Settings, name: str = "") -> str:
    values = settings.model_dump(mode="json")
    rows, children = [], []
    for key, field in type(settings).model_fields.items():
        meaning = " ".join((field.description or "").split())
        if isinstance(child := getattr(settings, key), Settings):
            inner = f"{name}.{key}" if name else key
            children.append(f"\n### [{inner}]\n\n{meaning}\n{section(child, inner)}")
        else:
            default = toml_value(values[key])
            cells = [f"`{key}`", default and f"`{default}`", meaning]
            rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n")
    header = "\n| Setting | Default | Meaning |\n|---|---|---|\n" if rows else ""
    return header + "".join(rows + children)


def page() -> str:
    return f"{INTRO}\n## study.toml\n{section(Study())}\n## rig.toml\n{section(Rig())}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
