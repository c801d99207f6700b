add_library(omf_sim_runtime SHARED core_limits.cpp devices.cpp errors.cpp launches.cpp memory.cpp report.cpp streams.cpp)
target_include_directories(omf_sim_runtime PUBLIC ../include ../cann/include)
target_include_directories(omf_sim_runtime SYSTEM PUBLIC "${ACL_INCLUDE_DIR}")

# Each library has the vendor's name and exports the calls that the vendor's does, so a program
# that forgets to link one fails here too.
function(add_cann_library name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE omf_sim_runtime)
  install(TARGETS ${name} LIBRARY DESTINATION ${OMF_SIM_CANN}/lib64)
endfunction()

add_custom_command(
  OUTPUT stubs.cpp
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py"
          "${CMAKE_NM}" "${TORCH_NPU_DIR}" stubs.cpp
  DEPENDS write_stubs.py "${TORCH_NPU_DIR}/lib/libtorch_npu.so")
# The linker lets a real function replace its stub; the compiler would not.
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/stubs.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_cann_library(ascendcl acl_device.cpp acl_limits.cpp acl_memory.cpp acl_stream.cpp stubs.cpp)
target_include_directories(ascendcl PRIVATE .)
add_cann_library(nnopbase acl_meta.cpp)
add_cann_library(opapi aclnn_copy.cpp aclnn_format_cast.cpp)
add_cann_library(acl_op_compiler acl_op_compiler.cpp)
add_cann_library(hccl hccl.cpp)
add_cann_library(platform platform.cpp)
add_library(tiling_api STATIC tiling_api.cpp)
set_target_properties(tiling_api PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(tiling_api PRIVATE ../cann/include)
install(TARGETS tiling_api ARCHIVE DESTINATION ${OMF_SIM_CANN}/lib64)

# torch_npu looks some functions up through a library that depends on theirs.
target_link_libraries(opapi PRIVATE -Wl,--no-as-needed nnopbase)
target_link_libraries(acl_op_compiler PRIVATE -Wl,--no-as-needed ascendcl)

# torch_npu only needs the first three to load, and kernels' builds link the rest by habit.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(name ge_runner graph acl_tdt_channel register graph_base unified_dlog)
  add_cann_library(${name} "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
endforeach()

install(TARGETS omf_sim_runtime LIBRARY DESTINATION ${OMF_SIM_CANN}/lib64)
