"""Loads the libraries safely when the first import is not on the main thread.

Arrow's allocator, mimalloc, takes the thread that loads it for the main one, knows it by an address
on its stack, and tears down its heap when it ends. A later thread that inherits the stack, here or
in a forked child, is given that heap and crashes. So the loading is done on a stack that no other
thread can get.
"""

import contextlib
import importlib.util
import os
import threading

_STACK_BYTES = 8 << 20


def _load_on_a_stack_of_its_own(path: str) -> None:
    import ctypes

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)  # type: ignore[untyped-decorator]
    def load(_: object) -> None:
        with contextlib.suppress(OSError):  # The import that follows reports it.
            ctypes.CDLL(path)

    libc = ctypes.CDLL(None)
    libc.valloc.restype = ctypes.c_void_p
    size = ctypes.c_size_t(_STACK_BYTES)
    stack = ctypes.c_void_p(libc.valloc(size))  # Never freed.
    attributes = (ctypes.c_long * 16)()  # Room for a pthread_attr_t.
    thread = ctypes.c_ulong()
    failure = (
        libc.pthread_attr_init(attributes)
        or libc.pthread_attr_setstack(attributes, stack, size)
        or libc.pthread_create(ctypes.byref(thread), attributes, load, None)
        or libc.pthread_join(thread, None)
    )
    if failure:
        raise ImportError(f"cannot start a thread to load silt: {os.strerror(failure)}")


if threading.get_native_id() != os.getpid():
    _spec = importlib.util.find_spec("silt._native")
    if _spec is not None and _spec.origin is not None:
        _load_on_a_stack_of_its_own(_spec.origin)
