"""What every kind of assessment says about one frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tfsono.assess.drawing import Canvas, encode
from tfsono.assess.text import printable
from tfsono.assess.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class FrameResult(ABC):
    """One frame's result. It prints, plots, and gives its line of `--json` by `to_dict`."""

    def __init__(self, view: View, model: str) -> None:
        self.file = view.frame.file
        self.frame = view.frame.index
        self.panel = view.panel
        self.time_s = view.frame.time_s
        self.model = model
        self._view: View | Callable[[], View] = view

    @abstractmethod
    def details(self) -> dict[str, Any]:
        """The JSON keys beyond `file`, `frame`, `panel` and `model`."""

    @abstractmethod
    def cells(self) -> dict[str, Any]:
        """A number or a short text for each of the assessor's `columns`."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """One of a few short labels. Summaries count them, and the page filters by them."""

    @property
    def passed(self) -> bool | None:
        """Whether the verdict is the wanted one; None where there is no such thing."""
        return None

    @property
    def merit(self) -> float | None:
        """0 to 1: what a clip's curve shows, and what chooses its best frame."""
        return None

    @property
    def explanation(self) -> str:
        """The reasons for the verdict, in sentences."""
        return ""

    def draw(self, canvas: Canvas) -> None:  # noqa: B027 (some results have only a caption)
        """Mark the findings on the picture."""

    @property
    def rank(self) -> tuple[bool, float]:
        """The best frame has the highest rank."""
        return bool(self.passed), self.merit or 0.0

    @property
    def view(self) -> View:
        return self._view if isinstance(self._view, View) else self._view()

    def release_pixels(self) -> None:
        """Free the frame's memory. It is read again if a picture is asked for."""
        if isinstance(self._view, View):
            self._view = self._view.reader()

    def to_dict(self) -> dict[str, Any]:
        panel = {} if self.panel is None else {"panel": self.panel}
        return {"file": self.file, "frame": self.frame, **panel, "model": self.model, **self.details()}

    def overlay(self, note: str = "") -> np.ndarray:
        """The scan with the findings and a caption, as uint8 RGB. The screen around it is left out."""
        canvas = Canvas(self.view)
        self.draw(canvas)
        headline = self.verdict[:1].upper() + self.verdict[1:]
        return canvas.captioned(headline, f"{self.explanation} {note}", self.passed)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Show the overlay with matplotlib, on `ax` or on a new figure."""
        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(layout="constrained")
        ax.imshow(self.overlay())
        ax.set_axis_off()
        return ax

    def __repr__(self) -> str:
        place = f"{self.file}, frame {self.frame}" if self.frame else self.file
        place += "" if self.panel is None else f", panel {self.panel}"
        return printable(f"{place}: {self.verdict}. {self.explanation}".rstrip())

    def _repr_png_(self) -> bytes:
        return encode(self.overlay(), ".png")
