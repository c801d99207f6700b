# The Ascend back end: kernel libraries, the torch_npu binding and the aclnn library.

# Asks _omf_cli/build.py, which reads NPU_ARCH and ASCEND_HOME_PATH and explains any failure.
function(_omf_ask question result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m _omf_cli.build ${question} WORKING_DIRECTORY "${OMF_INCLUDE_DIR}/../.."
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

function(_omf_add_kernel_libraries OMF_KERNEL_NAMES OMF_KERNEL_FOLDERS OMF_KERNEL_DESTINATION)
  add_subdirectory("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels" kernels)
endfunction()

function(_omf_link_acl target)
  target_include_directories(${target} SYSTEM PRIVATE "$ENV{ASCEND_HOME_PATH}/include")
  target_link_directories(${target} PRIVATE "$ENV{ASCEND_HOME_PATH}/lib64")
  target_link_libraries(${target} PRIVATE ascendcl ${ARGN} ${CMAKE_DL_LIBS})
endfunction()

function(_omf_add_npu_libraries name package)
  _omf_add_kernel_libraries(${name} "${PROJECT_SOURCE_DIR}" "${package}/lib")

  _omf_find_python_package(torch_npu torch_npu_dir)
  add_library(npu_binding MODULE binding/npu.cpp)
  _omf_configure_host_target(npu_binding "${PROJECT_SOURCE_DIR}")
  # torch_npu's own copy of the ACL headers comes first: its headers are written against that one.
  target_include_directories(npu_binding SYSTEM PRIVATE "${OMF_TORCH_DIR}/include" "${torch_npu_dir}/include"
                                                        "${torch_npu_dir}/include/third_party/acl/inc")
  target_link_libraries(npu_binding PRIVATE "${OMF_TORCH_DIR}/lib/libtorch_cpu.so" "${OMF_TORCH_DIR}/lib/libc10.so"
                                            "${torch_npu_dir}/lib/libtorch_npu.so")
  _omf_link_acl(npu_binding)
  install(TARGETS npu_binding LIBRARY DESTINATION "${package}/lib")

  if(EXISTS "${PROJECT_SOURCE_DIR}/binding/aclnn.cpp")
    add_library(omf_aclnn_${name} SHARED binding/aclnn.cpp)
    _omf_configure_host_target(omf_aclnn_${name} "${PROJECT_SOURCE_DIR}")
    _omf_link_acl(omf_aclnn_${name} nnopbase)
    install(TARGETS omf_aclnn_${name} LIBRARY DESTINATION "${package}/lib")
    install(FILES binding/aclnn_${name}.h DESTINATION "${package}/include")
  endif()

  _omf_ask(manifest manifest)
  file(WRITE "${PROJECT_BINARY_DIR}/npu.json" "${manifest}\n")
  install(FILES "${PROJECT_BINARY_DIR}/npu.json" DESTINATION "${package}/lib")
endfunction()
