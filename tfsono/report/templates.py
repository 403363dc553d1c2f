"""What the report's and the app's HTML templates share."""

from typing import TYPE_CHECKING

from tfsono.assess.head_advice import LABELS
from tfsono.assess.text import cell_text, printable
from tfsono.report import curves

if TYPE_CHECKING:
    import jinja2

MAX_SHOWN_LETTERS = 600


def environment(*packages: str) -> "jinja2.Environment":
    """For the templates that lie in these packages. All text is escaped."""
    import jinja2  # a run with no report starts sooner without it

    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package, ".") for package in packages]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(shown=_shown, cell_text=cell_text, percent=_percent)
    templates.globals.update(curve_size=(curves.WIDTH, curves.HEIGHT), criterion_labels=LABELS)
    return templates


def _shown(text: str) -> str:
    text, half = printable(text), MAX_SHOWN_LETTERS // 2
    return text if len(text) <= MAX_SHOWN_LETTERS else f"{text[:half]} ... {text[-half:]}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
