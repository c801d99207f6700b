cmake_minimum_required(VERSION 3.24)
project(omf_sim LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
# Most files take less time to compile than the standard headers that they include.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
option(OMF_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${OMF_WERROR}>:-Werror>)

# Where the wheel keeps what poses as the CANN installation.
set(OMF_SIM_CANN omf_sim/cann)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m; print(m.distribution('torch_npu').locate_file('torch_npu'))"
  OUTPUT_VARIABLE TORCH_NPU_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(ACL_INCLUDE_DIR "${TORCH_NPU_DIR}/include/third_party/acl/inc")

add_subdirectory(runtime)
add_subdirectory(model)
install(TARGETS omf_sim_model LIBRARY DESTINATION ${OMF_SIM_CANN}/lib64)

install(DIRECTORY cann/ runtime/installation/ DESTINATION ${OMF_SIM_CANN}
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/ "${ACL_INCLUDE_DIR}/acl" DESTINATION ${OMF_SIM_CANN}/include)
install(FILES runtime/omf_sim.pth DESTINATION .)
