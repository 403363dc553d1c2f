"""From an upload to what the page shows."""

import shutil
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from tfsono.assess.head_measures import BiometryAssessor, BiometryResult
from tfsono.assess.head_result import HeadResult
from tfsono.assess.head_verdict import HeadAssessor
from tfsono.assess.models import model_for
from tfsono.assess.runner import Run, ScanEnd
from tfsono.assess.scale import stated_spacing
from tfsono.data.readers import Failure, list_inputs
from tfsono.files import naming_full_disk
from tfsono.report.curves import Curve, curve_of


@dataclass
class Graded:
    """A still, each of its panels, or a clip's best frame; and the error that ended the reading, if any."""

    results: list[HeadResult] = field(default_factory=list)
    curve: Curve | None = None
    conclusion: str | None = None  # of a clip
    error: str | None = None


class Grader:
    """A detector, which grades one upload at a time: an exported model cannot be shared between threads."""

    def __init__(self, model: Any) -> None:
        self.model = model_for(model, "detection")
        self._lock = threading.Lock()
        self._is_closed = False
        # A new assessor hashes the model's weights, which is too slow for every live frame.
        self._assessor = lru_cache(maxsize=1)(partial(HeadAssessor, self.model))

    def close(self) -> None:
        """Give up the upload in hand, so that its file is removed. Safe in a signal handler."""
        self._is_closed = True

    def grade(
        self,
        upload: IO[bytes],
        name: str,
        protocol: str,
        pixel_size_mm: float | None,
        is_abandoned: Callable[[], bool],
    ) -> Graded:
        """The readers need a file, so the upload lies in a private folder for as long as this call lasts."""
        assessor = self._assessor(protocol, spacing_mm=stated_spacing(pixel_size_mm))
        graded = Graded()
        with tempfile.TemporaryDirectory(prefix="tfsono-app-") as folder:
            path = Path(folder, "upload")  # formats are told by content, and a name may be a patient's
            with naming_full_disk(Path(folder).parent), path.open("wb") as stream:
                shutil.copyfileobj(upload, stream)
            with self._lock:
                for event in (run := Run(list_inputs(path), assessor)):
                    if isinstance(event, Failure):
                        graded.error = event.error
                    elif not isinstance(event, ScanEnd):
                        if event.view.scan.kind == "still":
                            graded.results.append(event)
                    elif event.summary.kind != "still":
                        graded.results, graded.curve = [event.best], curve_of(event.summary)
                        graded.conclusion = assessor.conclude(event.summary).replace(str(path), name)
                    if self._is_closed or is_abandoned():
                        graded.error = f"{name}: stopped before its end"
                        run.stop()
        graded.error = graded.error and graded.error.replace(str(path), name)
        return graded


class Measurer:
    def __init__(self, model: Any) -> None:
        self._model = model_for(model, "segmentation")
        self._lock = threading.Lock()

    def measure(self, result: HeadResult, pixel_size_mm: float | None) -> BiometryResult | None:
        """None for a frame that shows no head."""
        assessor = BiometryAssessor(self._model, pixel_size_mm, plane_model=None)
        with self._lock:
            return assessor.assess([result.view])[0] if result.in_scope or result.skull else None
