# The kernel libraries of the operator NAME and nothing else, so it needs no torch. For kernels.py.
cmake_minimum_required(VERSION 3.20)
project(kernels LANGUAGES CXX)
get_filename_component(root "${PROJECT_SOURCE_DIR}/../.." ABSOLUTE)
find_package(ops_multimodal_fusion CONFIG REQUIRED HINTS "${root}/core/src")

_omf_generate(${NAME} "${root}/ops/${NAME}" generated)
_omf_add_kernel_libraries(${NAME} "${root}/ops/${NAME}" "${generated}" lib)
