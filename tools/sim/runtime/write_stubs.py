"""Writes a failing stub for each CANN function that torch_npu binds at load.

The stubs are weak, so a real definition in the same library replaces one.
"""

import re
import subprocess
import sys
from pathlib import Path

CANN_FUNCTION = re.compile(r"(acl|rt[A-Z]|Hccl|Msprof)\w+")
RETURNS_POINTER = re.compile(r"acl(op|tdt)?Create\w+")
# These only describe a call of aclopCompileAndExecute, which then fails. torch_npu would take their
# own error codes for sizes, and abort on one while it cleans up.
DESCRIBES_A_CALL = re.compile(r"acl(op)?(Create|Destroy|Get|Set)(Tensor|DataBuffer|Attr)\w*")


def main(nm: str, torch_npu: str, output: str) -> None:
    libraries = [Path(torch_npu, "lib", name) for name in ("libtorch_npu.so", "libtensorpipe.so")]
    command = [nm, "--dynamic", "--undefined-only", *map(str, libraries)]
    words = subprocess.check_output(command, text=True).split()
    lines = ['#include "errors.h"']
    for name in sorted(set(filter(CANN_FUNCTION.fullmatch, words))):
        failure = f'omf_sim::unimplemented("{name}")'
        body = f"{failure}; return 0;" if RETURNS_POINTER.fullmatch(name) else f"return {failure};"
        if DESCRIBES_A_CALL.fullmatch(name):
            body = "return 0;"
        lines.append(f'extern "C" __attribute__((weak)) long {name}() {{ {body} }}')
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
