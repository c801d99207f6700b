# find_package(ASC): lets project() and enable_language() find the ASC language.
if(NOT IS_DIRECTORY "$ENV{ASCEND_HOME_PATH}")
  message(FATAL_ERROR "ASC: ASCEND_HOME_PATH names no directory; run this under omf-sim")
endif()
list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/asc_modules")
