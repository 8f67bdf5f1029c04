"""The clock, sleep, lock and thread as they are before the kit replaces them.

Kit code that runs beside a sink uses only these, so that it never instruments itself.
"""

from _thread import RLock, allocate_lock, get_ident, start_new_thread
from time import perf_counter as now
from time import sleep

__all__ = ["RLock", "allocate_lock", "get_ident", "now", "sleep", "start_new_thread"]
