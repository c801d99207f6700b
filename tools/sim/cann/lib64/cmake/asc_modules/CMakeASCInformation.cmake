# Build rules. They offer no more than the vendor's: no visibility preset, system include flag or
# library run path, and the standard and the architecture are read once, here.
include(CMakeCommonLanguageInclude)

if(NOT CMAKE_ASC_STANDARD)
  set(CMAKE_ASC_STANDARD 17)
endif()
if(CMAKE_ASC_RUN_MODE AND NOT CMAKE_ASC_RUN_MODE STREQUAL "npu")
  message(FATAL_ERROR "ASC: omf-sim has only CMAKE_ASC_RUN_MODE=npu; got ${CMAKE_ASC_RUN_MODE}")
endif()
if(CMAKE_BUILD_TYPE AND NOT CMAKE_BUILD_TYPE MATCHES "^(Debug|Release)$")
  message(WARNING "ASC: only Debug and Release builds have flags; got ${CMAKE_BUILD_TYPE}")
endif()

string(PREPEND CMAKE_ASC_FLAGS_INIT "$ENV{ASCFLAGS} ")
set(CMAKE_ASC_FLAGS_DEBUG_INIT "-O0 -g")
set(CMAKE_ASC_FLAGS_RELEASE_INIT "-O3 -DNDEBUG")
cmake_initialize_per_config_variable(CMAKE_ASC_FLAGS "Flags for Ascend C sources")
if(CMAKE_ASC_ARCHITECTURES)
  string(APPEND CMAKE_ASC_FLAGS " --npu-arch=${CMAKE_ASC_ARCHITECTURES}")
endif()

set(CMAKE_INCLUDE_FLAG_ASC -I)
set(CMAKE_ASC_COMPILE_OPTIONS_PIC -fPIC)
set(CMAKE_DEPFILE_FLAGS_ASC "-MD -MT <DEP_TARGET> -MF <DEP_FILE>")
if(CMAKE_GENERATOR MATCHES "Makefiles")
  set(CMAKE_ASC_DEPFILE_FORMAT gcc)
  set(CMAKE_ASC_DEPENDS_USE_COMPILER TRUE)
endif()
set(CMAKE_SHARED_LIBRARY_CREATE_ASC_FLAGS -shared)
set(CMAKE_SHARED_LIBRARY_SONAME_ASC_FLAG "-Wl,-soname,")
set(CMAKE_EXECUTABLE_RUNTIME_ASC_FLAG "-Wl,-rpath,")

set(CMAKE_ASC_COMPILE_OBJECT
    "<CMAKE_ASC_COMPILER> <DEFINES> <INCLUDES> -std=c++${CMAKE_ASC_STANDARD} <FLAGS> \
-c -o <OBJECT> --asc-aicore-lang <SOURCE>")
set(CMAKE_ASC_CREATE_SHARED_LIBRARY
    "<CMAKE_ASC_COMPILER> <LANGUAGE_COMPILE_FLAGS> <LINK_FLAGS> -shared \
<SONAME_FLAG><TARGET_SONAME> -o <TARGET> <OBJECTS> <LINK_LIBRARIES>")
set(CMAKE_ASC_LINK_EXECUTABLE
    "<CMAKE_ASC_COMPILER> <FLAGS> <LINK_FLAGS> -o <TARGET> <OBJECTS> <LINK_LIBRARIES>")
set(CMAKE_ASC_CREATE_STATIC_LIBRARY "<CMAKE_AR> rcs <TARGET> <OBJECTS>")
set(CMAKE_ASC_CREATE_SHARED_MODULE
    "<CMAKE_COMMAND> -E echo \"ASC: a MODULE library is a bare device object: use SHARED\""
    "<CMAKE_COMMAND> -E false")

set(CMAKE_ASC_INFORMATION_LOADED 1)
