file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(omf_sim_model SHARED ${sources})
# These take seconds each, so they compile beside the others.
set_source_files_properties(arithmetic.cpp reg_quick.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_features(omf_sim_model PRIVATE cxx_std_20)
target_include_directories(omf_sim_model PRIVATE ../cann/asc/include ../include)
# The Unified Buffer is read as many types, and only the calls that fuse on the chip may fuse.
target_compile_options(omf_sim_model PRIVATE
  -O3 -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math)
set_target_properties(omf_sim_model PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN")
target_link_libraries(omf_sim_model PRIVATE omf_sim_runtime)
