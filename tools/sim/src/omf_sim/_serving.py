"""Stands in for CANN's operator library: the CPU computes what torch_npu has a kernel for.

Operators without such a kernel are left alone, so they reach torch_npu's own CPU fallback and its
warning, as on a chip.
"""

import atexit
import contextlib
import functools
import json
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from omf_sim import _refusals, _state

# Storage, views and copies, for which torch_npu's own kernels run on the simulated runtime.
_REAL = {
    *("empty", "empty_like", "empty_strided", "new_empty_strided", "resize_", "resize_as_", "set_"),
    *("as_strided", "as_strided_", "view", "view_as_complex", "view_as_real", "_reshape_alias"),
    *("squeeze", "unsqueeze", "unfold", "is_set_to", "is_pinned", "_pin_memory", "_lazy_clone"),
    *("copy_", "_to_copy", "clone", "contiguous", "_local_scalar_dense", "_fused_sdp_choice"),
}
# torch_npu puts some composite operators on the Autograd key, where they call CANN directly, so
# those are decomposed. These have derivatives that can be served, and keep them.
_OWN_DERIVATIVE = {"matmul", "inverse", "linalg_cholesky"}
_HOST_ARGUMENTS = {"indices", "batch_sizes", "lengths", "input_lengths", "target_lengths"}
_CPU_KEYS = ("CPU", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
_AUTOGRAD = "AutogradPrivateUse1"
_IMPLICIT = "CompositeImplicitAutograd"

_has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
_count_lock = threading.Lock()
_random_lock = threading.Lock()


def _operator(name: str) -> Any:
    namespace, base, overload, *_ = [*name.replace("::", ".").split("."), "default"]
    return getattr(getattr(getattr(torch.ops, namespace), base), overload)


def _matmul_backward(grad: Any, a: Any, b: Any, mask: list[bool]) -> tuple[Any, Any]:
    """torch_npu differentiates matmul with this operator, which the CPU lacks."""
    rows, columns = a[None] if a.dim() == 1 else a, b[:, None] if b.dim() == 1 else b
    grad = grad.unsqueeze(-1) if b.dim() == 1 else grad
    grad = grad.unsqueeze(-2) if a.dim() == 1 else grad
    rows_h, columns_h = rows.conj_physical().mT, columns.conj_physical().mT
    return (
        (grad @ columns_h).sum_to_size(rows.shape).reshape(a.shape) if mask[0] else None,
        (rows_h @ grad).sum_to_size(columns.shape).reshape(b.shape) if mask[1] else None,
    )


def _matmul_double_backward(
    grad_a: Any, grad_b: Any, grad: Any, a: Any, b: Any, mask: list[bool]
) -> tuple[Any, ...]:
    grad_a = torch.zeros_like(a) if grad_a is None else grad_a
    grad_b = torch.zeros_like(b) if grad_b is None else grad_b
    of_grad = grad_a @ b + a @ grad_b if mask[0] else None
    return of_grad, *_matmul_backward(grad, grad_a, grad_b, mask[1:])


_WRITTEN_HERE: dict[str, Callable[..., Any]] = {
    "aten::matmul_backward": _matmul_backward,
    "npu::matmul_double_backward": _matmul_double_backward,
}


def _device_of(name: str, arguments: dict[str, Any]) -> torch.device:
    """The one device of a call. As on a chip, only 0-d tensors and indices may be on the CPU."""
    devices = {
        tensor.device
        for key, value in arguments.items()
        for tensor in tree_leaves(value)
        if isinstance(tensor, torch.Tensor)
        and not (tensor.is_cpu and (tensor.dim() == 0 or key in _HOST_ARGUMENTS))
    }
    if len(devices) > 1:
        found = " and ".join(sorted(map(str, devices)))
        raise RuntimeError(f"{name}: Expected all tensors to be on the same device, got {found}")
    return arguments.get("device") or next(iter(devices), torch.device("npu"))


def _operands(schema: Any, arguments: dict[str, Any]) -> list[torch.Tensor]:
    """The inputs that are on the device. torch_npu passes those on the CPU as numbers."""
    inputs = [arguments.get(argument.name) for argument in schema.arguments if not argument.is_out]
    return [x for x in tree_leaves(inputs) if isinstance(x, torch.Tensor) and not x.is_cpu]


def _waits_on_a_chip(op: Any, arguments: dict[str, Any]) -> bool:
    if op is torch.ops.aten.index.Tensor:
        return any(i is not None and i.dtype == torch.bool for i in arguments["indices"])
    return not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.isdisjoint(op.tags)


@contextlib.contextmanager
def _counting_waits(on: bool) -> Iterator[None]:
    before = _state.runtime().omf_sim_count_waits(on)
    try:
        yield
    finally:
        _state.runtime().omf_sim_count_waits(before)


@contextlib.contextmanager
def _drawing_from(generator: Any, device: torch.device) -> Iterator[None]:
    """Seeds the CPU from the device's generator, advances that, and leaves the CPU's as it was."""
    npu = torch.get_device_module("npu")
    npu.init()
    index = npu.current_device() if device.index is None else device.index
    generator = generator or npu.default_generators[index]
    with _random_lock:
        offset, state = generator.get_offset(), torch.get_rng_state()
        generator.set_offset(offset + 4)
        torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)))
        try:
            yield
        finally:
            torch.set_rng_state(state)


def _download(op: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    host = tree_map_only(torch.Tensor, torch.Tensor.cpu, arguments)
    if "device" in host:
        host["device"] = torch.device("cpu")
    if "generator" in host:
        host["generator"] = None
    # The dispatcher hands over a wrapped number as a Python number, which few operators take back.
    if not torch._C._should_allow_numbers_as_tensors(op._opname):
        for argument in op._schema.arguments:
            value = host.get(argument.name)
            if argument.type == torch.TensorType.get() and isinstance(value, int | float | complex):
                other = next(t for t in host.values() if isinstance(t, torch.Tensor))
                host[argument.name] = other.new_tensor(value, dtype=torch.result_type(other, value))
    return host


def _write_back(target: torch.Tensor, result: torch.Tensor) -> None:
    if target.shape != result.shape:
        target.resize_(result.shape)
    for dimension, stride in enumerate(target.stride()):
        if stride == 0 and target.numel():  # fill_ takes expanded tensors, and copy_ does not
            target, result = target.narrow(dimension, 0, 1), result.narrow(dimension, 0, 1)
    target.copy_(result if target.is_contiguous() else _upload(result, target.device))


def _upload(result: torch.Tensor, device: torch.device) -> torch.Tensor:
    return torch.empty(result.shape, dtype=result.dtype, device=device).copy_(result)


def _serve(name: str, /, *args: Any, **kwargs: Any) -> Any:
    op = _operator(name)
    schema = op._schema
    positional = [argument.name for argument in schema.arguments[: len(args)]]
    arguments = dict(zip(positional, args, strict=True)) | kwargs
    device = _device_of(name, arguments)
    operands = _operands(schema, arguments)
    _refusals.check_types(name, operands)
    with _count_lock:
        _state.served[name] += 1

    with contextlib.ExitStack() as stack:
        stack.enter_context(torch._C._AutoDispatchBelowADInplaceOrView())
        stack.enter_context(_counting_waits(_waits_on_a_chip(op, arguments)))
        if torch.Tag.nondeterministic_seeded in op.tags:
            stack.enter_context(_drawing_from(arguments.get("generator"), device))
        # For the program this is CANN's kernel, which no route on the CPU would take or count.
        if routes := sys.modules.get("ops_multimodal_fusion._override.state"):
            stack.enter_context(routes.paused(["cpu"]))
        host = _download(op, arguments)
        result = _WRITTEN_HERE.get(name, op)(
            *(host[key] for key in positional), **{key: host[key] for key in kwargs}
        )
        if not operands:  # a factory
            _refusals.check_types(name, (t for t in tree_leaves(result) if torch.is_tensor(t)))
        written = {}
        for argument in schema.arguments:
            if argument.is_write and arguments.get(argument.name) is not None:
                targets, copies = (tree_leaves(side[argument.name]) for side in (arguments, host))
                for target, copy in zip(targets, copies, strict=True):
                    _write_back(target, copy)
                    written[id(copy)] = target
        return tree_map_only(
            torch.Tensor,
            lambda t: written[id(t)] if id(t) in written else _upload(t, device),
            result,
        )


def _decompose(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _operator(name)._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


def _write_report(folder: str, owner: int) -> None:
    if os.getpid() == owner and os.path.isdir(folder):
        with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
            json.dump({"served_by_cpu": _state.served}, file)
        os.rename(file.name, file.name + ".json")


def _register(name: str, key: str, kernel: Callable[..., Any]) -> None:
    _library(name.partition("::")[0]).impl(name, key, functools.partial(kernel, name), False)


@functools.cache  # which also keeps the registrations alive
def _library(namespace: str) -> Any:
    # torch.library.Library would record our kernels as Python's, and then refuse a program's own
    # registration where a chip accepts it.
    return torch._C._dispatch_library("IMPL", namespace, "")


def start() -> None:
    names = torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1")
    _state.native.update(name for name in names if name.startswith("aten::"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in _WRITTEN_HERE:
            _register(name, "PrivateUse1", _serve)
        for name in _state.native:
            base = name.removeprefix("aten::").partition(".")[0]
            if base in _REAL:
                continue
            implicit = _has_kernel(name, _IMPLICIT)
            if implicit and base not in _OWN_DERIVATIVE and _has_kernel(name, _AUTOGRAD):
                _register(name, _AUTOGRAD, _decompose)
            if implicit or any(_has_kernel(name, key) for key in _CPU_KEYS):
                _register(name, "PrivateUse1", _serve)
    if folder := os.environ.get("OMF_SIM_REPORT_DIR"):
        atexit.register(_write_report, folder, os.getpid())
