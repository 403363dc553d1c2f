"""Running an assessor over scans, while a second thread reads ahead."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic

from tfsono.assess.assessor import Assessor, Result
from tfsono.assess.result import FrameResult
from tfsono.assess.summary import ScanSummary
from tfsono.assess.view import View
from tfsono.data.readers import Failure, Input, Scan, open_inputs
from tfsono.errors import InputError

BATCH_FRAMES = 8
BATCH_BYTES = 16 * 2**20
BATCHES_AHEAD = 2
POLL_S = 0.1
READER_GRACE_S = 5.0


@dataclass(frozen=True)
class ScanEnd(Generic[Result]):
    """Follows the results of a scan's frames."""

    summary: ScanSummary
    best: Result
    runners_up: Sequence[Result]  # the best of each other verdict, if the assessor shows those
    is_whole: bool  # False if a stop or an error may have cost some of its frames


Event = FrameResult | ScanEnd[Any] | Failure


class _ScanInHand(Generic[Result]):
    def __init__(self, first: Result, keeps_each_verdict: bool) -> None:
        self.scan, self._best = first.view.scan, first
        self._summary = ScanSummary.of(self.scan)
        self._best_by_verdict: dict[str, Result] | None = {} if keeps_each_verdict else None

    def add(self, result: Result) -> None:
        if self._summary.add(result):
            self._best = result
        if (kept := self._best_by_verdict) is not None:
            kept[result.verdict] = max(kept.get(result.verdict, result), result, key=lambda one: one.rank)

    def end(self, is_whole: bool) -> ScanEnd[Result]:
        others = [one for one in (self._best_by_verdict or {}).values() if one is not self._best]
        return ScanEnd(self._summary, self._best, others, is_whole)


class Run(Generic[Result]):
    """Iterate once for each frame's result, a ScanEnd after each scan, and a Failure for each bad file.

    It keeps nothing of a finished scan, and of the present one only a summary and the best frame.
    """

    def __init__(
        self,
        inputs: Sequence[Input | Failure],
        assessor: Assessor[Result],
        is_finished: Callable[[str], bool] | None = None,
    ) -> None:
        """`is_finished` tells the files that an earlier run has assessed, which are not opened."""
        self.inputs: list[Input | Failure] = []
        self._folders_with_scans: set[str | None] = set()
        for item in inputs:
            if is_finished and isinstance(item, Input) and is_finished(item.name):
                self._folders_with_scans.add(item.folder)
            else:
                self.inputs.append(item)
        self.assessor = assessor
        self.inputs_opened = 0
        self.stopped = False  # before the last input
        self._is_to_stop = False
        self._ended = False
        self._refused: Scan | None = None
        self._ready: queue.Queue[list[View] | Failure | BaseException | None] = queue.Queue(BATCHES_AHEAD)

    def stop(self) -> None:
        """End after the frames in hand. Safe in a signal handler."""
        self._is_to_stop = True

    def __iter__(self) -> Iterator[Result | ScanEnd[Result] | Failure]:
        reader = threading.Thread(target=self._read, name="tfsono-reader", daemon=True)
        reader.start()
        in_hand: _ScanInHand[Result] | None = None
        try:
            for outcome in chain.from_iterable(map(self._assessed, self._ready_batches())):
                if isinstance(outcome, Failure):
                    if in_hand:
                        yield in_hand.end(is_whole=outcome.file != in_hand.scan.file)
                    in_hand = None
                else:
                    if in_hand is None or in_hand.scan is not outcome.view.scan:
                        if in_hand:
                            yield in_hand.end(is_whole=True)
                        in_hand = _ScanInHand(outcome, self.assessor.shows_each_verdict)
                    in_hand.add(outcome)
                yield outcome
            if in_hand:
                yield in_hand.end(is_whole=not self.stopped or in_hand.scan.kind == "still")
        finally:
            self._ended = True
            reader.join(READER_GRACE_S)  # a thread inside a decoder at exit can crash the process

    def _assessed(self, item: list[View] | Failure) -> Sequence[Result | Failure]:
        if isinstance(item, Failure):
            return [] if item.file in self._folders_with_scans else [item]  # only its notes were left
        scan = item[0].scan
        if scan is self._refused:
            return []
        try:
            return self.assessor.assess(item)
        except InputError as error:
            if item[-1].scan is not scan:  # several stills, and the others must not pay for the bad one
                return [outcome for view in item for outcome in self._assessed([view])]
            self._refused = scan
            return [Failure(scan.file, f"{scan.file}: {error}")]

    def _read(self) -> None:
        try:
            batches = chain.from_iterable(map(_batches, open_inputs(self._counted_inputs())))
            for batch in _with_stills_joined(batches) if self.assessor.mixes_stills else batches:
                if not self._offer(batch):
                    return
            self._offer(None)
        except BaseException as error:  # raised again in the caller's thread
            self._offer(error)

    def _offer(self, item: list[View] | Failure | BaseException | None) -> bool:
        """Wait for room in the queue. False if the run ends first."""
        while not self._ended:
            with suppress(queue.Full):
                self._ready.put(item, timeout=POLL_S)
                return True
        return False

    def _ready_batches(self) -> Iterator[list[View] | Failure]:
        while not self._is_to_stop:
            try:
                item = self._ready.get(timeout=POLL_S)
            except queue.Empty:
                continue
            if isinstance(item, BaseException):
                raise item
            if item is None:
                return
            yield item
        self.stopped = True

    def _counted_inputs(self) -> Iterator[Input | Failure]:
        for item in self.inputs:
            yield item
            self.inputs_opened += 1


def _is_full(batch: list[View]) -> bool:
    return len(batch) >= BATCH_FRAMES or sum(view.frame.pixels.nbytes for view in batch) >= BATCH_BYTES


def _with_stills_joined(items: Iterator[list[View] | Failure]) -> Iterator[list[View] | Failure]:
    """A model is a fifth faster on several frames than on one."""
    stills: list[View] = []
    for item in items:
        if isinstance(item, Failure) or item[0].scan.kind != "still":
            yield from (stills, item) if stills else (item,)
            stills = []
        elif _is_full(stills := stills + item):
            yield stills
            stills = []
    if stills:
        yield stills


def _batches(scan: Scan | Failure) -> Iterator[list[View] | Failure]:
    """The scan's whole frames in batches, and then its failure, if any."""
    if isinstance(scan, Failure):
        yield scan
        return
    batch: list[View] = []
    failure = None
    try:
        for frame in scan.frames():
            batch += View.all_in(scan, frame)
            if _is_full(batch) and scan.kind != "volume":
                yield batch
                batch = []
    except InputError as error:
        failure = Failure(scan.file, str(error))
    if batch:
        yield batch
    if failure:
        yield failure
