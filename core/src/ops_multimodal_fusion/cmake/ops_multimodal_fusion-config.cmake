# Builds an operator's libraries from the files in its folder. See omf_add_operator.
get_filename_component(OMF_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
set(OMF_SOURCE_DIR "${OMF_INCLUDE_DIR}/omf/elementwise/sources")
option(OMF_WERROR "Treat compiler warnings as errors" OFF)
option(OMF_FOR_THIS_CPU "Compile only the best instruction set that this machine has" OFF)
set(OMF_CPU_LIBRARIES "" CACHE PATH "Another build of this operator, whose CPU libraries are to be taken")
set(OMF_SHARED_OBJECTS "" CACHE PATH "Where builds share what is the same for every operator")
set(OMF_NPU_BINDING "" CACHE FILEPATH "Where builds for one torch_npu share the binding of declared kernels")
set(OMF_NPU_HEADERS "" CACHE PATH "Where such builds share the precompiled headers of solvers' bindings")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "The kernels need GCC 11 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Set CXX to a newer one.")
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)

# Finds a package without importing it: beside torch_npu, `import torch` needs CANN's libraries.
function(_omf_find_python_package name result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# Writes what follows from the folder's binding/kernels.toml, if it has one, into <result>/declared.
function(_omf_generate name folder result)
  set(into "${PROJECT_BINARY_DIR}/generated/${name}")
  set(${result} "${into}" PARENT_SCOPE)
  if(NOT EXISTS "${folder}/binding/kernels.toml")
    file(REMOVE_RECURSE "${into}")
    return()
  endif()
  file(GLOB headers CONFIGURE_DEPENDS "${folder}/kernel/*.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/binding/kernels.toml")
  execute_process(COMMAND "${Python_EXECUTABLE}" -m _omf_cli.generate ${name} "${folder}" "${into}"
                  WORKING_DIRECTORY "${OMF_INCLUDE_DIR}/../.." COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Further arguments are include folders.
function(_omf_configure_host_target target)
  target_include_directories(${target} PRIVATE "${OMF_INCLUDE_DIR}" ${ARGN})
  # Formulas say where they fuse; a contraction of the compiler's own would break exact products.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-ffp-contract=off;-fno-math-errno>"
                         "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${OMF_WERROR}>>:-Werror>")
endfunction()

function(_omf_configure_cpu_binding target generated)
  _omf_configure_host_target(${target} "${PROJECT_SOURCE_DIR}" "${generated}")
  target_include_directories(${target} SYSTEM PRIVATE "${OMF_TORCH_DIR}/include")
  target_compile_options(${target} PRIVATE "-ffile-prefix-map=${OMF_TORCH_DIR}/include/="
                         "-ffile-prefix-map=${OMF_INCLUDE_DIR}/=" "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/="
                         "-ffile-prefix-map=${PROJECT_BINARY_DIR}/=")
endfunction()

# One library for each instruction set, so that no code compiled for one can be called on another.
function(_omf_add_cpu_libraries package generated with_avx512)
  file(GLOB binding CONFIGURE_DEPENDS binding/cpu.cpp)
  file(GLOB kernels CONFIGURE_DEPENDS kernel/cpu*.cpp)
  if(EXISTS "${generated}/declared/formulas.h")
    list(APPEND binding "${OMF_SOURCE_DIR}/cpu_binding.cpp")
    list(APPEND kernels "${OMF_SOURCE_DIR}/cpu_kernels.cpp")
  elseif(EXISTS "${generated}")
    list(APPEND binding "${generated}/declared/cpu_binding.cpp")
    list(APPEND kernels "${generated}/declared/cpu_solvers.cpp")
    # Or GCC leaves the loops of a fixed order rolled, and packs a block's fields into vectors.
    set_source_files_properties("${generated}/declared/cpu_solvers.cpp" PROPERTIES COMPILE_OPTIONS
                                "$<$<CXX_COMPILER_ID:GNU>:--param=max-completely-peeled-insns=1500;-fno-tree-slp-vectorize>")
  endif()
  add_library(cpu_binding OBJECT ${binding})
  _omf_configure_cpu_binding(cpu_binding "${generated}")
  target_compile_definitions(cpu_binding PRIVATE TORCH_TARGET_VERSION=0x020a000000000000) # 2.10

  set(instruction_sets baseline avx2)
  if(with_avx512 OR EXISTS "${generated}")
    list(APPEND instruction_sets avx512)
  endif()
  set(avx2_flags -mavx2 -mfma -mf16c)
  # The last flag leaves lanes alone. It is for short plain loops, which 512 bits slow down.
  set(avx512_flags -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c -mprefer-vector-width=256)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(instruction_sets neon)
  elseif(OMF_FOR_THIS_CPU)
    file(STRINGS /proc/cpuinfo features REGEX "^flags" LIMIT_COUNT 1)
    if(NOT features MATCHES " avx512vl")
      list(REMOVE_ITEM instruction_sets avx512)
    endif()
    if(NOT features MATCHES " avx2")
      list(REMOVE_ITEM instruction_sets avx2)
    endif()
    list(GET instruction_sets -1 instruction_sets)
  endif()
  foreach(set IN LISTS instruction_sets)
    add_library(cpu_${set} MODULE ${kernels} $<TARGET_OBJECTS:cpu_binding>)
    _omf_configure_host_target(cpu_${set} "${PROJECT_SOURCE_DIR}" "${generated}")
    target_compile_options(cpu_${set} PRIVATE ${${set}_flags})
    target_link_libraries(cpu_${set} PRIVATE "${OMF_TORCH_DIR}/lib/libtorch_cpu.so")
    install(TARGETS cpu_${set} LIBRARY DESTINATION "${package}/lib")
  endforeach()
endfunction()

# omf/route/unboxed.h. The library's name says which build of torch may load it.
function(_omf_add_unboxed_library package generated with_gates)
  file(READ "${OMF_TORCH_DIR}/version.py" about)
  string(REGEX MATCH "__version__ = '([^'+]+)" found "${about}")
  set(release "${CMAKE_MATCH_1}")
  string(REGEX MATCH "git_version = '([^']+)" found "${about}")
  string(SUBSTRING "${CMAKE_MATCH_1}" 0 7 commit)
  add_library(cpu_unboxed MODULE ${ARGN})
  set_target_properties(cpu_unboxed PROPERTIES OUTPUT_NAME "cpu_torch-${release}-${commit}")
  _omf_configure_cpu_binding(cpu_unboxed "${generated}")
  target_link_libraries(cpu_unboxed PRIVATE "${OMF_TORCH_DIR}/lib/libtorch_cpu.so" ${CMAKE_DL_LIBS})
  install(TARGETS cpu_unboxed LIBRARY DESTINATION "${package}/lib")
  if(with_gates)
    _omf_add_gates("${about}")
  endif()
endfunction()

# The gates are slow to compile, so builds share them, under a name that covers all they depend on.
function(_omf_add_gates torch_version)
  set(recipe "${torch_version} ${CMAKE_CXX_COMPILER} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_BUILD_TYPE}"
             "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE} ${OMF_WERROR}")
  set(route "${OMF_INCLUDE_DIR}/omf/route")
  foreach(path "${route}/gate.cpp" "${route}/slopes.h" "${route}/unboxed.h" "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
    file(SHA1 "${path}" hash)
    list(APPEND recipe ${hash})
  endforeach()
  string(SHA1 hash "${recipe}")
  set(shared "${OMF_SHARED_OBJECTS}/gate-${hash}.o")
  if(OMF_SHARED_OBJECTS AND EXISTS "${shared}")
    target_sources(cpu_unboxed PRIVATE "${shared}")
    set_target_properties(cpu_unboxed PROPERTIES LINKER_LANGUAGE CXX)
    return()
  endif()
  add_library(gates OBJECT "${route}/gate.cpp")
  _omf_configure_cpu_binding(gates "${route}")
  target_compile_options(gates PRIVATE -O1)
  target_sources(cpu_unboxed PRIVATE $<TARGET_OBJECTS:gates>)
  if(OMF_SHARED_OBJECTS)
    file(MAKE_DIRECTORY "${OMF_SHARED_OBJECTS}")
    add_custom_command(TARGET cpu_unboxed POST_BUILD # in two steps, since builds overlap
      COMMAND "${CMAKE_COMMAND}" -E copy $<TARGET_OBJECTS:gates> "${shared}.${PROJECT_NAME}"
      COMMAND "${CMAKE_COMMAND}" -E rename "${shared}.${PROJECT_NAME}" "${shared}")
  endif()
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/npu.cmake")

# omf_add_operator(<name> [AVX512] [GATES]) builds the package ops_multimodal_fusion_<name> from
# - the elementwise or matrix kernels that binding/kernels.toml declares, and
# - hand-written ones: kernel/cpu*.cpp and binding/cpu.cpp and, with CANN, kernel/*.asc and
#   binding/npu.cpp. AVX512 says that they are ready for 64-byte registers, as they must be beside
#   declared kernels. The CPU's files may be left out.
# GATES keeps Python out of more of the CPU's calls (omf/route/gate.cpp), and takes longer to build.
function(omf_add_operator name)
  cmake_parse_arguments(PARSE_ARGV 1 given "AVX512;GATES" "" "")
  set(package ops_multimodal_fusion_${name})
  _omf_find_python_package(torch OMF_TORCH_DIR)
  if(NOT OMF_TORCH_DIR)
    message(FATAL_ERROR "${Python_EXECUTABLE} has no torch. Install it, then build again.")
  endif()
  _omf_generate(${name} "${PROJECT_SOURCE_DIR}" generated)
  file(GLOB for_python "${generated}/declared/*.json")
  install(FILES ${for_python} DESTINATION "${package}/lib")

  if(NOT EXISTS "${generated}" AND NOT EXISTS "${PROJECT_SOURCE_DIR}/binding/cpu.cpp")
    message(STATUS "${name} has no binding/cpu.cpp or binding/kernels.toml, and so no CPU library")
  elseif(OMF_CPU_LIBRARIES)
    file(GLOB built "${OMF_CPU_LIBRARIES}/libcpu_*.so")
    if(NOT built)
      message(FATAL_ERROR "OMF_CPU_LIBRARIES is ${OMF_CPU_LIBRARIES}, which has no libcpu_*.so.")
    endif()
    install(PROGRAMS ${built} DESTINATION "${package}/lib")
  else()
    _omf_add_cpu_libraries(${package} "${generated}" ${given_AVX512})
    file(GLOB unboxed CONFIGURE_DEPENDS binding/unboxed.cpp)
    if(unboxed OR given_GATES)
      _omf_add_unboxed_library(${package} "${generated}" ${given_GATES} ${unboxed})
    endif()
  endif()

  if(EXISTS "${generated}" OR EXISTS "${PROJECT_SOURCE_DIR}/binding/npu.cpp")
    _omf_add_npu_back_end(${name} ${package} "${generated}")
  endif()
endfunction()
