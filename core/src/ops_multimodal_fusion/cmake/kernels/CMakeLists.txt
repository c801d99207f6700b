# One kernel library for each of OMF_KERNEL_FOLDERS and each chip that it suits. This is a directory
# of its own because the ASC package changes variables: it empties CMAKE_CXX_FLAGS_RELEASE, for one.
set(CMAKE_ASC_STANDARD 17)
find_package(ASC REQUIRED HINTS "$ENV{ASCEND_HOME_PATH}/lib64/cmake")
enable_language(ASC)

# Writes <generated>/traced/<chip>.asc, and the object through which a kernel learns its scalars.
function(_omf_trace name folder generated chips)
  set(traced "${generated}/traced")
  list(TRANSFORM chips REPLACE ".+" "${traced}/\\0.asc" OUTPUT_VARIABLE sources)
  list(JOIN chips "," listed)
  file(GLOB tracer "${OMF_INCLUDE_DIR}/../../_omf_cli/trace/*.py" "${OMF_INCLUDE_DIR}/omf/trace/*")
  if(EXISTS "${generated}/declared/formulas.h")
    list(PREPEND sources "${traced}/formulas.o")
    set(headers DEPFILE "${traced}/formulas.d")
  else() # a solver need not compile for the tracer, so the compiler cannot list these
    file(GLOB_RECURSE headers "${folder}/kernel/*" "${folder}/tiling/*" "${OMF_INCLUDE_DIR}/*.h")
  endif()
  add_custom_command(
    OUTPUT ${sources}
    COMMAND "${Python_EXECUTABLE}" -m _omf_cli.trace.command ${name} "${folder}" "${generated}" ${listed}
            "${CMAKE_CXX_COMPILER}" "$<$<BOOL:${OMF_WERROR}>:-Wall;-Wextra;-Werror>"
    DEPENDS ${tracer} "${folder}/binding/kernels.toml" ${headers}
    WORKING_DIRECTORY "${OMF_INCLUDE_DIR}/../.."
    COMMENT "Tracing ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(${name}_trace DEPENDS ${sources})
endfunction()

foreach(folder name generated IN ZIP_LISTS OMF_KERNEL_FOLDERS OMF_KERNEL_NAMES OMF_KERNEL_GENERATED)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/kernel/*.asc" "${generated}/declared/*.asc")
  if(EXISTS "${generated}/declared/npu_choice.cpp")
    add_library(${name}_choice OBJECT "${generated}/declared/npu_choice.cpp")
    _omf_configure_host_target(${name}_choice)
    target_compile_options(${name}_choice PRIVATE -O1)
    list(APPEND sources $<TARGET_OBJECTS:${name}_choice> "${generated}/traced/formulas.o")
  endif()
  if(EXISTS "${generated}/declared/aclnn.cpp")
    list(APPEND sources "${OMF_INCLUDE_DIR}/omf/npu/strided_copy.asc")
  endif()
  _omf_find_platform_libraries("${folder}" platform_libraries)
  _omf_ask(chips chips "${folder}")
  if(chips AND EXISTS "${generated}/declared")
    _omf_trace(${name} "${folder}" "${generated}" "${chips}")
  endif()
  foreach(chip IN LISTS chips)
    set(target ${name}_${chip})
    add_library(${target} SHARED ${sources}) # a MODULE would be a bare device object
    if(TARGET ${name}_trace)
      target_sources(${target} PRIVATE "${generated}/traced/${chip}.asc")
      add_dependencies(${target} ${name}_trace)
      if(chip STREQUAL "dav-3510") # fusion may be on by default, and would join what tracing cut
        set_property(SOURCE "${generated}/traced/${chip}.asc" APPEND PROPERTY COMPILE_OPTIONS --cce-simd-vf-fusion=false)
      endif()
    endif()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ASC OUTPUT_NAME omf_${name}_kernels
                                               LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${chip}")
    target_include_directories(${target} PRIVATE "${OMF_INCLUDE_DIR}" "${folder}" "${generated}")
    target_compile_options(${target} PRIVATE --npu-arch=${chip} "$<$<BOOL:${OMF_WERROR}>:-Wall;-Wextra;-Werror>")
    # A fully inlined kernel can outgrow the 16 bits of a jump.
    target_compile_options(${target} PRIVATE "SHELL:-Xaicore-start -mllvm -cce-aicore-jump-expand=true -Xaicore-end")
    # Lets consecutive vector calls share one loop over registers.
    if(chip STREQUAL "dav-3510" AND NOT EXISTS "${generated}/declared/formulas.h")
      set(on_tiles ${sources})
      list(FILTER on_tiles INCLUDE REGEX "[.]asc$")
      set(is_ours "$<STREQUAL:$<TARGET_PROPERTY:NAME>,${target}>")
      set_property(SOURCE ${on_tiles} APPEND PROPERTY COMPILE_OPTIONS "$<${is_ours}:--cce-simd-vf-fusion=true>")
    endif()
    target_link_options(${target} PRIVATE --npu-arch=${chip})
    target_link_directories(${target} PRIVATE "$ENV{ASCEND_HOME_PATH}/lib64")
    target_link_libraries(${target} PRIVATE ${platform_libraries})
    install(TARGETS ${target} LIBRARY DESTINATION "${OMF_KERNEL_DESTINATION}/${chip}")
  endforeach()
endforeach()
