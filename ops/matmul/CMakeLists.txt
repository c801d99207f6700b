cmake_minimum_required(VERSION 3.20)
project(matmul LANGUAGES CXX)
find_package(ops_multimodal_fusion CONFIG REQUIRED HINTS "${PROJECT_SOURCE_DIR}/../../core/src")
omf_add_operator(matmul AVX512 GATES)
