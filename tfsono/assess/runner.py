"""Running an assessor over scans, while a second thread reads ahead."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Generic

from tfsono.assess.assessor import Assessor, Result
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


class Run(Generic[Result]):
    """Iterate once for each frame's result, a ScanEnd after each scan, and a Failure for each bad file.

    It keeps only summaries, so a long clip costs no more memory than a short one.
    """

    def __init__(self, inputs: Sequence[Input | Failure], assessor: Assessor[Result]) -> None:
        self.inputs = inputs
        self.assessor = assessor
        self.scans: list[ScanSummary] = []
        self.failures: list[Failure] = []
        self.inputs_opened = 0
        self.stopped = False
        self._ended = False
        self._refused: Scan | None = None
        self._ready: queue.Queue[list[View] | Failure | BaseException | None] = queue.Queue(BATCHES_AHEAD)

    def stop(self) -> None:
        """End after the frames in hand. Safe in a signal handler."""
        self.stopped = True

    def __iter__(self) -> Iterator[Result | ScanEnd[Result] | Failure]:
        reader = threading.Thread(target=self._read, name="tfsono-reader", daemon=True)
        reader.start()
        scan = None
        end: ScanEnd[Result] | None = None
        try:
            for outcome in chain.from_iterable(map(self._assessed, self._ready_batches())):
                if end and (isinstance(outcome, Failure) or outcome.view.scan is not scan):
                    yield end
                    end = None
                if isinstance(outcome, Failure):
                    self.failures.append(outcome)
                else:
                    scan = outcome.view.scan
                    if end is None:
                        self.scans.append(ScanSummary(scan))
                    if self.scans[-1].add(outcome):
                        end = ScanEnd(self.scans[-1], outcome)
                yield outcome
            if end:
                yield end
        finally:
            self._ended = True
            reader.join(READER_GRACE_S)  # a thread inside a decoder at exit can crash the process

    def _assessed(self, item: list[View] | Failure) -> Sequence[Result | Failure]:
        if isinstance(item, Failure):
            return [item]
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
        while not self.stopped:
            try:
                item = self._ready.get(timeout=POLL_S)
            except queue.Empty:
                continue
            if isinstance(item, BaseException):
                raise item
            if item is None:
                return
            yield item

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
