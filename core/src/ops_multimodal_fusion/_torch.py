"""Every private name of torch that this package uses. One that is gone spoils only its feature.

The names in `_FEATURES` are attributes of this module, looked up at their first use.
"""

import contextvars
import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from importlib import import_module
from itertools import filterfalse
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

TIMING = "the times of `omf run --report`"
_FEATURES = {
    "derivatives": {
        "SingleLevelFunction": "torch.autograd.function:_SingleLevelFunction",
        "allow_single_level": "torch._C._functorch:set_single_level_autograd_function_allowed",
        "single_level_is_allowed": "torch._C._functorch:get_single_level_autograd_function_allowed",
        "BELOW_AUTOGRAD": "torch._C:_after_autograd_keyset",
        "below_autograd": "torch._C:_AutoDispatchBelowAutograd",
        "set_forward_mode": "torch.autograd.forward_ad:_set_fwd_grad_enabled",
        "unpack_dual": "torch:_unpack_dual",
        "without_autocast": "torch._C:_DisableAutocast",
        "is_in_batch_of_gradients": "torch._C._functorch:is_legacy_batchedtensor",
    },
    "derivatives of a function that is passed in": {
        "transforms_are_active": "torch._C:_are_functorch_transforms_active"
    },
    "vmap": {"pytree": "torch.utils._pytree"},
    "DTensor": {
        "op_schema": "torch.distributed.tensor._op_schema",
        "op_utils": "torch.distributed.tensor._ops.utils",
        "DTensorSpec": "torch.distributed.tensor._dtensor_spec:DTensorSpec",
        "dtensor_dispatcher": "torch.distributed.tensor:DTensor._op_dispatcher",
        "dtensor_handlers": "torch.distributed.tensor:DTensor._op_dispatcher._custom_op_handlers",
    },
    "override()": {
        "destroy_library": "torch.library:Library._destroy",
        "is_functorch_wrapper": "torch._C._functorch:is_functorch_wrapped_tensor",
        "functorch_unwrapped": "torch._C._functorch:get_unwrapped",
        "resize_out": "torch._prims_common.wrappers:_maybe_resize_out",
        "ModeKey": "torch._C:_TorchDispatchModeKey",
        "dispatch_mode": "torch._C:_get_dispatch_mode",
        "without_dispatch_modes": "torch._C:_DisableTorchDispatch",
        "dispatch_keys": "torch._C:_dispatch_keys",
        "set_frame_strategy": "torch._C:_dynamo.eval_frame.set_code_exec_strategy",
        "FrameStrategy": "torch._C:_dynamo.eval_frame._FrameExecStrategy",
        "FrameAction": "torch._C:_dynamo.eval_frame._FrameAction",
        "internal_overlap": "torch:_debug_has_internal_overlap",
        "running_node": "torch._C:_current_autograd_node",
        "next_node_number": "torch._C._autograd:_get_sequence_nr",
        "is_in_thread_state": "torch._C:_is_key_in_tls",
        "from_thread_state": "torch._C:_get_obj_in_tls",
        "register_hooks": "torch._C._autograd:SavedTensor.register_hooks",
        "push_hooks": "torch._C._autograd:_push_saved_tensors_default_hooks",
        "raw_saved_tensor": "torch._C:_functions.SinBackward0._raw_saved_self",  # as on every node
        "CheckpointFrame": "torch.utils.checkpoint:_CheckpointFrame",
        "CheckpointNode": "torch.utils.checkpoint:CheckpointFunction._backward_cls",
        "dispatch_cache": "torch:ops.aten.sin.default._dispatch_cache",  # as on every operator
        "backward_pass_in_cpp": "libtorch_cpu.so:_ZN5torch8autograd25get_current_graph_task_idEv",
        "default_type_in_cpp": "libc10.so:_ZN3c1031get_default_dtype_as_scalartypeEv",
        "assert_in_cpp": "libtorch_cpu.so:_ZN2at4_ops13_assert_async4callERKNS_6TensorE",
    },
    "torch.compile under override()": {"InductorBackend": "torch:_TorchCompileInductorWrapper"},
    "the report of trips to the host": {
        "operators_with_kernel": "torch._C:_dispatch_get_registrations_for_dispatch_key"
    },
    TIMING: {  # in the order of `Torch` in _omf_cli/run/observer.cpp
        "add_callback": "libtorch_cpu.so:_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
        "remove_callback": "libtorch_cpu.so:_ZN2at14removeCallbackEm",
        "name_of_event": "libtorch_cpu.so:_ZNK2at14RecordFunction4nameEv",
        "in_parallel_region": "libtorch_cpu.so:_ZN2at18in_parallel_regionEv",
        "start_event": "libtorch_cpu.so:aoti_record_function_start",
        "end_event": "libtorch_cpu.so:aoti_record_function_end",
    },
    "threads in a forked child": {"pause_openmp": "libtorch_cpu.so:omp_pause_resource_all"},
    "the test kit": {
        "negated_view": "torch:_neg_view",
        "make_dual": "torch:_make_dual",
        "enter_dual_level": "torch._C:_enter_dual_level",
        "exit_dual_level": "torch._C:_exit_dual_level",
        "dynamo_config": "torch._dynamo.config",
        "DispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    },
}


class MissingNameError(RuntimeError):
    pass


def _resolve(path: str) -> Any:
    library, _, symbol = path.partition(":")
    if library.endswith(".so"):  # already loaded, so its name is enough
        return getattr(ctypes.CDLL(library), symbol)
    return resolve_name(path)


def __getattr__(name: str) -> Any:
    if name in globals():  # this module's own functions call it too
        return globals()[name]
    feature = next((feature for feature, names in _FEATURES.items() if name in names), None)
    if feature is None:
        raise AttributeError(name)
    path = _FEATURES[feature][name]
    try:
        globals()[name] = _resolve(path)
    except (ImportError, AttributeError, OSError) as error:
        raise MissingNameError(
            f"ops_multimodal_fusion cannot offer {feature} on torch {torch.__version__}, which has "
            f"no {path.replace(':', '.')}. Upgrade ops-multimodal-fusion, or use an earlier torch."
        ) from error
    return globals()[name]


def problem_with(feature: str) -> str | None:
    """Why this torch cannot have the feature, if it cannot."""
    try:
        for name in _FEATURES[feature].keys() - globals().keys():
            __getattr__(name)
    except MissingNameError as error:
        return str(error)
    return None


def profiler_hooks() -> list[Any]:
    return [__getattr__(name) for name in _FEATURES[TIMING]]


# Shortcuts. Without these names the same answers come more slowly.


def _any_requires_grad(*arguments: Any, **keywords: Any) -> bool:
    values = [*arguments, *keywords.values()]
    values += [x for value in values if isinstance(value, list | tuple) for x in value]
    return any(isinstance(x, Tensor) and x.requires_grad for x in values)


any_requires_grad: Callable[..., bool] = getattr(torch._C, "_any_requires_grad", _any_requires_grad)


profiler_may_watch = getattr(ctypes.CDLL("libtorch_cpu.so"), "_ZN2at12hasCallbacksEv", None)


def unhooked(overload: Any) -> Callable[..., Any]:
    """Calls the dispatcher directly: torch.ops would look for __torch_function__ a second time."""
    try:
        return partial(torch._C._dispatch_call_boxed, overload._handle)
    except AttributeError:
        return overload


_TEXT = "St17basic_string_viewIcSt11char_traitsIcEE"
_MANGLED = {"bool": "b", "int": "l", "float": "d", "str": _TEXT}


_SOURCE_OF_KERNEL = re.compile(r"/Register(CPU|CompositeExplicitAutograd)[_.]")


def is_torchs(kernel: Any) -> bool:
    """Whether torch itself registered this kernel for the CPU."""
    return bool(_SOURCE_OF_KERNEL.search(repr(kernel)))


def function_behind(kernel: Any, overload: Any) -> Any:
    """The C++ function, such as at::cpu::bmm, that torch registered as `kernel`; or else None."""
    source = _SOURCE_OF_KERNEL.search(repr(kernel))
    if not source or overload.namespace != "aten":
        return None
    return _exported_function(source[1].lower(), overload)


@cache
def _exported_function(space: str, overload: Any) -> Any:
    arguments = sorted(schema_of(overload).arguments, key=lambda x: not x.is_out)
    if arguments[0].is_write and not arguments[0].is_out:  # torchs_kernel.h has no in-place form
        return None
    name = overload.overloadpacket.__name__ + "_out" * arguments[0].is_out
    symbol = f"_ZN2at{len(space)}{space}{len(name)}{name}E"
    seen = ["at", space]  # the Itanium ABI writes what comes again by its place in this list

    def spelled(parts: list[tuple[str, str]]) -> str:
        """Each part is a name, and how it is written around the next one."""
        (part, around), *inner = parts
        if part in seen:
            return f"S{seen.index(part) - 1}_"
        text = around.format(spelled(inner)) if inner else around
        seen.append(part)
        return text

    tensor = ("Tensor", "NS_6TensorE")
    for argument in arguments:
        kind = str(argument.type)
        if kind == "Tensor" and argument.is_write:
            symbol += spelled([("Tensor&", "R{}"), tensor])
        elif kind == "Tensor":
            symbol += spelled([("const Tensor&", "R{}"), ("const Tensor", "K{}"), tensor])
        elif (held := kind.removeprefix("Optional[").rstrip("]")) not in _MANGLED:
            return None
        elif held == kind:
            symbol += _MANGLED[kind]
        else:
            symbol += f"{spelled([('optional', 'St8optional')])}I{_MANGLED[held]}E"
    return getattr(ctypes.CDLL("libtorch_cpu.so"), symbol, None)


def _tangent_probe() -> Callable[[], bool]:
    """A tensor can have a tangent only while a dual level is open. A needless True costs only time.

    `forward_ad._current_level` does not tell: graphs open their levels in C++, and leave it at -1.
    C++ has no query, so the probe opens a level, closes it and takes its number. That takes a
    quarter of the time that unpacking one tensor does, and tracers do not record it. No bytecode
    runs between the two steps, so the GIL keeps other threads from meeting the level.
    """
    try:
        next_level = filterfalse(torch._C._exit_dual_level, iter(torch._C._enter_dual_level, None))
    except AttributeError:
        return lambda: True
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return lambda: True
    python_state = vars(forward_ad)

    def probe() -> bool:
        if python_state.get("_current_level", -1) >= 0:  # spares an exception
            return True
        try:
            return next(next_level) > 0
        except RuntimeError:  # torch refuses to nest levels
            return True

    return probe


tangents_are_possible = _tangent_probe()


def _watch_probe() -> Callable[[tuple[Tensor, ...]], bool]:
    """Whether no autograd, tracer, mode, transform, subclass or profiler would see a CPU call."""
    try:
        threads_keys = torch._C._dispatch_tls_local_include_set
        is_profiled, key = torch._C._autograd._profiler_enabled, torch.DispatchKey
        usual = (torch.DispatchKeySet(key.BackendSelect).add(key.ADInplaceOrView)).raw_repr()
    except AttributeError:
        return lambda _: False
    has_torch_function, is_grad_enabled = torch.overrides.has_torch_function, torch.is_grad_enabled

    def probe(tensors: tuple[Tensor, ...]) -> bool:
        if has_torch_function(tensors):
            return False
        for x in tensors:
            if type(x) is not Tensor or (x.requires_grad and is_grad_enabled()) or not x.is_cpu:
                return False
        return threads_keys().raw_repr() == usual and not (is_profiled() or tangents_are_possible())

    return probe


nothing_is_watching = _watch_probe()


# The compiler's, which must not be imported before the program does so.


def around_compilations(start: Callable[[], Any], end: Callable[[], Any]) -> None:
    """From when the program has imported the compiler."""

    def register(dynamo: Any) -> None:
        dynamo.on_compile_start(lambda _: start())
        dynamo.on_compile_end(lambda _: end())

    import_module("wrapt").register_post_import_hook(register, "torch._dynamo")


def forget_compiled_code() -> None:
    torch._dynamo.reset_code_caches()


def autograd_is_being_compiled() -> bool:
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return bool(getattr(module, "in_compiled_autograd_region", False))


def guard_on(module: str, *attributes: str) -> None:
    """Makes dynamo compile the frame that it is working on again when that value changes."""
    from torch._dynamo import guards, source, symbolic_convert

    if frame := getattr(symbolic_convert.tls, "current_tx", None):
        value = reduce(source.AttrSource, attributes, frame.import_source(module))
        guards.install_guard(value.make_guard(guards.GuardBuilder.EQUALS_MATCH))


def inductor() -> Any:
    """The module in which the default back end looks up `compile_fx` at each call."""
    return import_module("torch._inductor.compile_fx")


def inductor_decompositions(options: dict[str, Any]) -> dict[Any, Any]:
    """The table itself, of those that inductor will trace with under these options."""
    from torch._inductor import config, decomposition

    with config.patch(options):
        return decomposition.select_decomp_table()


# Attributes of torch's objects.


def checkpoint_holders() -> list[tuple[type, str]]:
    """Where each kind of `torch.utils.checkpoint` keeps the function that it recomputes."""
    return [
        (__getattr__("CheckpointFrame"), "recompute_fn"),
        (__getattr__("CheckpointNode"), "run_function"),
    ]


def takers_of_unpack_hooks() -> list[tuple[Any, str]]:
    """Where the functions stand that every such hook is given to, as their last argument."""
    module = torch._C._autograd
    return [(module, "_push_saved_tensors_default_hooks"), (module.SavedTensor, "register_hooks")]


@cache
def _names_of_saved(kind: type) -> list[str]:
    return [name for name in dir(kind) if name.startswith("_raw_saved_")]


def unpack_hooks(node: Any) -> Iterator[Callable[..., Any]]:
    """Of the tensors that one of torch's own autograd nodes has saved."""
    for name in _names_of_saved(node.__class__):
        saved = getattr(node, name)
        for x in saved if isinstance(saved, tuple) else [saved]:
            if x is not None and x.unpack_hook is not None:
                yield x.unpack_hook


def number_of(node: Any) -> int:
    return node._sequence_nr()


def context_of_backward() -> contextvars.Context:
    """That of the thread which called `backward`, where torch hands it to a device's thread."""
    if __getattr__("is_in_thread_state")("context"):
        return __getattr__("from_thread_state")("context")
    return contextvars.copy_context()


def single_level_function(name: str, methods: dict[str, Any]) -> Any:
    """Compiled autograd asks each function for a cache key, which only torch's subclass has.

    Should the key get another name, compiled autograd itself raises for want of it.
    """
    key = {k: v for k, v in vars(torch.autograd.Function).items() if k == "_compiled_autograd_key"}
    return type(name, (__getattr__("SingleLevelFunction"),), methods | key)


def forget_dispatch(overload: Any) -> None:
    """Tracers cache which key's kernel an operator ends in, and miss a change in C++."""
    overload._dispatch_cache.clear()


def schema_of(overload: Any) -> Any:
    return overload._schema


def jagged_structure(x: Any) -> dict[str, Any]:
    """The arguments after the values with which `nested_tensor_from_jagged` gives one like `x`."""
    return {
        "offsets": x.offsets(),
        "lengths": x.lengths(),
        "jagged_dim": x._ragged_idx,
        "min_seqlen": x._maybe_min_seqlen,
        "max_seqlen": x._maybe_max_seqlen,
    }
