"""What a run says while it works. All of it goes through `logging`."""

import logging

from topovote._errors import InputError

log = logging.getLogger("topovote")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


class Progress:
    """Logs each finished step. Its record's ``progress`` is the steps done and their total."""

    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0

    def step(self, name: str, status: str, error: InputError | None = None) -> None:
        self.done += 1
        facts = self.done, self.total, name, status
        extra = {"progress": (self.done, self.total)}
        if error:
            log.error("[%d/%d] %s: %s: %s", *facts, error, extra=extra)
        else:
            log.info("[%d/%d] %s: %s", *facts, extra=extra)
