#!/bin/bash
# Source this, after CANN's set_env.sh, to use the operators in this package.
_omf_package="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
export ASCEND_CUSTOM_OPP_PATH="${_omf_package}${ASCEND_CUSTOM_OPP_PATH:+:$ASCEND_CUSTOM_OPP_PATH}"
export LD_LIBRARY_PATH="${_omf_package}/op_api/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
unset _omf_package
