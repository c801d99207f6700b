"""Tells whether a tensor can have a tangent now, which it can only while a dual level is open.

`forward_ad._current_level` does not tell: graphs open their levels in C++, and leave it at -1.
"""

import sys
from itertools import filterfalse

import torch
from torch.autograd import forward_ad

# C++ has no query, so this opens a level, closes it and gives its number. It takes a quarter of
# the time that unpacking one tensor does, and tracers do not record it. No bytecode runs between
# the two steps, so the GIL keeps other threads from meeting the level.
_next_level = filterfalse(
    torch._C._exit_dual_level, iter(torch._C._enter_dual_level, None)
).__next__
_HAS_GIL: bool = getattr(sys, "_is_gil_enabled", lambda: True)()


def tangents_are_possible() -> bool:
    """A needless True costs only time."""
    if forward_ad._current_level >= 0 or not _HAS_GIL:  # the first spares an exception
        return True
    try:
        return _next_level() > 0
    except RuntimeError:  # torch refuses to nest levels
        return True
