# The Ascend back end: kernel libraries, the torch_npu binding and the aclnn library.

# Asks _omf_cli/build.py, which reads NPU_ARCH and ASCEND_HOME_PATH and explains any failure.
# A further argument is the folder of the plugin in question.
function(_omf_ask question result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -m _omf_cli.build ${question} ${ARGN}
    WORKING_DIRECTORY "${OMF_INCLUDE_DIR}/../.."
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

function(_omf_add_kernel_libraries OMF_KERNEL_NAMES OMF_KERNEL_FOLDERS OMF_KERNEL_GENERATED OMF_KERNEL_DESTINATION)
  add_subdirectory("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels" kernels)
endfunction()

function(_omf_link_acl target)
  target_include_directories(${target} SYSTEM PRIVATE "$ENV{ASCEND_HOME_PATH}/include")
  target_link_directories(${target} PRIVATE "$ENV{ASCEND_HOME_PATH}/lib64")
  target_link_libraries(${target} PRIVATE ascendcl ${ARGN} ${CMAKE_DL_LIBS})
endfunction()

# What platform_ascendc needs, if the folder's sources name it, or else nothing.
function(_omf_find_platform_libraries folder result)
  set(${result} "" PARENT_SCOPE)
  file(GLOB_RECURSE sources "${folder}/kernel/*" "${folder}/tiling/*" "${folder}/binding/*")
  foreach(source IN LISTS sources)
    file(STRINGS "${source}" lines REGEX platform_ascendc)
    if(lines)
      set(${result} tiling_api platform PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

function(_omf_configure_npu_binding target generated torch_npu_dir)
  _omf_configure_host_target(${target} "${PROJECT_SOURCE_DIR}" "${generated}")
  # torch_npu's own copy of the ACL headers comes first: its headers are written against that one.
  target_include_directories(${target} SYSTEM PRIVATE "${OMF_TORCH_DIR}/include" "${torch_npu_dir}/include"
                                                      "${torch_npu_dir}/include/third_party/acl/inc")
endfunction()

# Most of a solver's binding is torch's headers. The first build precompiles them for all.
function(_omf_share_headers generated torch_npu_dir)
  set(header omf/matrix/npu_call.h)
  set(shared "${OMF_NPU_HEADERS}/${header}.gch")
  target_include_directories(npu_binding BEFORE PRIVATE "${OMF_NPU_HEADERS}")
  target_compile_options(npu_binding PRIVATE -fpch-deps)
  if(EXISTS "${shared}")
    return()
  endif()
  file(MAKE_DIRECTORY "${OMF_NPU_HEADERS}/omf/matrix")
  file(CONFIGURE OUTPUT npu_headers.cpp CONTENT "#include \"${header}\"\n")
  add_library(npu_headers OBJECT "${PROJECT_BINARY_DIR}/npu_headers.cpp")
  _omf_configure_npu_binding(npu_headers "${generated}" "${torch_npu_dir}")
  _omf_link_acl(npu_headers)
  target_compile_options(npu_headers PRIVATE -xc++-header -fpch-deps)
  add_custom_target(shared_headers "${CMAKE_COMMAND}" -E rename $<TARGET_OBJECTS:npu_headers> "${shared}")
  add_dependencies(shared_headers npu_headers)
  add_dependencies(npu_binding shared_headers)
endfunction()

# The binding of elementwise kernels is the same for every operator, and slow to compile.
function(_omf_add_npu_binding package generated)
  file(GLOB sources CONFIGURE_DEPENDS binding/npu.cpp "${generated}/declared/npu_binding.cpp")
  if(OMF_NPU_BINDING AND NOT sources AND EXISTS "${OMF_NPU_BINDING}")
    install(PROGRAMS "${OMF_NPU_BINDING}" DESTINATION "${package}/lib" RENAME libnpu_binding.so)
    return()
  endif()
  add_library(npu_binding MODULE ${sources})
  if(EXISTS "${generated}/declared/formulas.h")
    target_sources(npu_binding PRIVATE "${OMF_SOURCE_DIR}/npu_binding.cpp")
  endif()
  if(OMF_NPU_BINDING AND NOT sources)
    install(CODE "configure_file([[$<TARGET_FILE:npu_binding>]] [[${OMF_NPU_BINDING}]] COPYONLY)")
  endif()
  _omf_find_python_package(torch_npu torch_npu_dir)
  _omf_configure_npu_binding(npu_binding "${generated}" "${torch_npu_dir}")
  if(OMF_NPU_HEADERS AND EXISTS "${generated}/declared/npu_binding.cpp" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    _omf_share_headers("${generated}" "${torch_npu_dir}")
  endif()
  target_link_libraries(npu_binding PRIVATE "${OMF_TORCH_DIR}/lib/libtorch_cpu.so" "${OMF_TORCH_DIR}/lib/libc10.so"
                                            "${torch_npu_dir}/lib/libtorch_npu.so")
  _omf_find_platform_libraries("${PROJECT_SOURCE_DIR}" platform_libraries)
  _omf_link_acl(npu_binding ${platform_libraries})
  install(TARGETS npu_binding LIBRARY DESTINATION "${package}/lib")
endfunction()

function(_omf_add_npu_libraries name package generated)
  _omf_add_kernel_libraries(${name} "${PROJECT_SOURCE_DIR}" "${generated}" "${package}/lib")
  _omf_add_npu_binding(${package} "${generated}")

  set(aclnn "${generated}/declared")
  if(EXISTS "${aclnn}/aclnn.cpp")
    add_library(omf_aclnn_${name} SHARED "${aclnn}/aclnn.cpp")
    _omf_configure_host_target(omf_aclnn_${name} "${PROJECT_SOURCE_DIR}" "${generated}")
    _omf_link_acl(omf_aclnn_${name} nnopbase)
    install(TARGETS omf_aclnn_${name} LIBRARY DESTINATION "${package}/lib")
    install(FILES "${aclnn}/aclnn_${name}.h" DESTINATION "${package}/include")
  endif()
endfunction()

# With CANN there is a manifest even if the kernels suit no chip of this build: it says why.
function(_omf_add_npu_back_end name package generated)
  _omf_ask(manifest manifest "${PROJECT_SOURCE_DIR}")
  if(manifest STREQUAL "null")
    return()
  endif()
  file(WRITE "${PROJECT_BINARY_DIR}/npu.json" "${manifest}\n")
  install(FILES "${PROJECT_BINARY_DIR}/npu.json" DESTINATION "${package}/lib")
  string(JSON chips LENGTH "${manifest}" chips)
  if(chips)
    _omf_add_npu_libraries(${name} ${package} "${generated}")
  endif()
endfunction()
