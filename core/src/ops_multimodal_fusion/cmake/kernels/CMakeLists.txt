# One kernel library for each of OMF_KERNEL_FOLDERS and each chip that it suits. This is a directory
# of its own because the ASC package changes variables: it empties CMAKE_CXX_FLAGS_RELEASE, for one.
set(CMAKE_ASC_STANDARD 17)
find_package(ASC REQUIRED HINTS "$ENV{ASCEND_HOME_PATH}/lib64/cmake")
enable_language(ASC)

foreach(folder name generated IN ZIP_LISTS OMF_KERNEL_FOLDERS OMF_KERNEL_NAMES OMF_KERNEL_GENERATED)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/kernel/*.asc" "${generated}/declared/*.asc")
  if(EXISTS "${generated}/declared/formulas.h")
    list(APPEND sources "${OMF_SOURCE_DIR}/npu_kernels.asc")
  endif()
  if(EXISTS "${generated}/declared/aclnn.cpp")
    list(APPEND sources "${OMF_INCLUDE_DIR}/omf/npu/strided_copy.asc")
  endif()
  _omf_find_platform_libraries("${folder}" platform_libraries)
  _omf_ask(chips chips "${folder}")
  foreach(chip IN LISTS chips)
    set(target ${name}_${chip})
    add_library(${target} SHARED ${sources}) # a MODULE would be a bare device object
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ASC OUTPUT_NAME omf_${name}_kernels
                                               LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${chip}")
    target_include_directories(${target} PRIVATE "${OMF_INCLUDE_DIR}" "${folder}" "${generated}")
    target_compile_options(${target} PRIVATE --npu-arch=${chip} "$<$<BOOL:${OMF_WERROR}>:-Wall;-Wextra;-Werror>")
    # A fully inlined kernel can outgrow the 16 bits of a jump.
    target_compile_options(${target} PRIVATE "SHELL:-Xaicore-start -mllvm -cce-aicore-jump-expand=true -Xaicore-end")
    if(chip STREQUAL "dav-3510") # lets consecutive vector calls share one loop over registers
      target_compile_options(${target} PRIVATE --cce-simd-vf-fusion=true)
    endif()
    target_link_options(${target} PRIVATE --npu-arch=${chip})
    target_link_directories(${target} PRIVATE "$ENV{ASCEND_HOME_PATH}/lib64")
    target_link_libraries(${target} PRIVATE ${platform_libraries})
    install(TARGETS ${target} LIBRARY DESTINATION "${OMF_KERNEL_DESTINATION}/${chip}")
  endforeach()
endforeach()
