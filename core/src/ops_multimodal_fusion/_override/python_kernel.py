"""The Python kernel on a device's key: it tries a route, counts the call, or falls back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from _omf_cli.run import tally

from .. import _torch
from . import state
from .out_forms import Attempt


@dataclass
class Kernel:
    aten: str
    device: str
    attempt: Attempt
    original: Any = None
    counts_success: bool = True
    """Not where the attempt ends in a C++ route, which does the counting."""

    def run(
        self, keyset: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], reason: str = ""
    ) -> Any:
        """With a `reason`, the call has already been declined."""
        if self.device in state.thread.paused:
            return self.original.call_boxed(keyset, *arguments, **keywords)
        result = reason or self.attempt(*arguments, **keywords)
        if result is not None and not isinstance(result, str):
            if self.counts_success:
                count(tally.ROUTED, self.aten, self.device, arguments)
            return result
        count(tally.LEFT, self.aten, self.device, arguments, result or "the plugin declined it")
        if self.device == "cpu":
            return self.original.call_boxed(keyset, *arguments, **keywords)
        # torch_npu's way to the host leads through other forms, which would be counted again.
        with state.paused(state.on):
            return self.original.call_boxed(keyset, *arguments, **keywords)


def count(outcome: str, aten: str, device: str, arguments: tuple[Any, ...], why: str = "") -> None:
    if tally.folder():
        elements = max((x.numel() for x in arguments if isinstance(x, Tensor)), default=0)
        tally.add(tally.Key(outcome, aten, device, why), elements)


def dispatched(run: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]) -> Callable[..., Any]:
    """`run(keyset, arguments, keywords)` as the dispatcher calls a kernel."""

    def kernel(keyset: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return run(keyset, arguments, keywords)

    return hidden_from_compiler(kernel)


def hidden_from_compiler(function: Callable[..., Any]) -> Callable[..., Any]:
    # Where torch.compile gives up on a function it still traces the Python that this one calls,
    # which would include ours. torch.compiler.disable says the same, but imports the compiler.
    skip = _torch.FrameAction.SKIP
    _torch.set_frame_strategy(function.__code__, _torch.FrameStrategy(skip, skip))
    return function
