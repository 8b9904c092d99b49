"""A per-process store of prepared indexes, bounded in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from myelinate.core.config import config


class Measured(Protocol):
    @property
    def nbytes(self) -> int: ...


Index = TypeVar("Index", bound=Measured)


@dataclass
class _Slot(Generic[Index]):
    index: Index
    lock: threading.Lock = field(default_factory=threading.Lock)
    nbytes: int = 0


class IndexCache(Generic[Index]):
    """Least recently used first out. Unlike cachetools, it lets an entry grow in place, and
    keeps an entry that is larger than the bound, since that one is in use."""

    def __init__(self, make: Callable[[], Index]) -> None:
        self._make = make
        self._slots: OrderedDict[Hashable, _Slot[Index]] = OrderedDict()
        self._lock = threading.Lock()
        self.nbytes = 0

    @contextmanager
    def use(self, key: Hashable) -> Iterator[Index]:
        """Hold the index for `key` alone. Other keys stay usable meanwhile."""
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot(self._make()))
            self._slots.move_to_end(key)
        with slot.lock:
            yield slot.index
            nbytes = slot.index.nbytes
            if nbytes != slot.nbytes:
                self._resize(key, slot, nbytes)

    def drop(self, is_gone: Callable[[Any], bool]) -> None:
        """Forget the indexes whose keys pass the test."""
        with self._lock:
            for key in [key for key in self._slots if is_gone(key)]:
                self.nbytes -= self._slots.pop(key).nbytes

    def _resize(self, key: Hashable, slot: _Slot[Index], nbytes: int) -> None:
        with self._lock:
            if self._slots.get(key) is not slot:
                return
            self.nbytes += nbytes - slot.nbytes
            slot.nbytes = nbytes
            self._slots.move_to_end(key)
            while self.nbytes > config().index_cache_mb * 2**20 and len(self._slots) > 1:
                self.nbytes -= self._slots.popitem(last=False)[1].nbytes
