# Device code is compiled at run time, from copies of these headers inside the library.
file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  backend/cuda/kernels/* expr/*.inl)
list(APPEND device_headers core/arithmetic.hpp core/grid_cell.hpp core/input_shape.hpp core/lattice.hpp
  core/periodic_columns.hpp core/random.hpp core/update_rule.hpp step/move.hpp step/step_values.hpp)
list(JOIN device_headers "," joined_headers)
set(embed_script ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake)
set(embedded_source ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
add_custom_command(
  OUTPUT ${embedded_source}
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_CURRENT_SOURCE_DIR} -DHEADERS=${joined_headers}
          -DOUTPUT=${embedded_source} -P ${embed_script}
  DEPENDS ${device_headers} ${embed_script}
  COMMENT "Embedding the device headers"
  VERBATIM)

include(${PROJECT_SOURCE_DIR}/cmake/precompile.cmake)
precompile_kernels(precompiled_source ${embedded_source})
# A target of its own, so that the library's other sources need not wait for NVRTC.
add_library(sprintnn_precompiled OBJECT ${precompiled_source})
target_include_directories(sprintnn_precompiled PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(sprintnn_precompiled PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(sprintnn STATIC ${embedded_source} $<TARGET_OBJECTS:sprintnn_precompiled>)
add_sources_by_folder(sprintnn backend core data devices divergence expr field matrix model net pde plan step train
  formats/array formats/c formats/html formats/matrix formats/model formats/picture formats/table formats/trace)
include(${PROJECT_SOURCE_DIR}/cmake/onnx_schema.cmake)
add_onnx_format(sprintnn)
add_library(sprintnn::sprintnn ALIAS sprintnn)
target_compile_features(sprintnn PUBLIC cxx_std_20)
target_include_directories(sprintnn PUBLIC ${PROJECT_SOURCE_DIR}/include)

# What code inside the project needs in order to use the library's private headers.
add_library(sprintnn_internals INTERFACE)
target_include_directories(sprintnn_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sprintnn_internals INTERFACE
  date::date FastFloat::fast_float fmt::fmt hwy::hwy nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB PNG::PNG
  tomlplusplus::tomlplusplus ${SPRINTNN_TURBOJPEG} ${SPRINTNN_EXIF}
  ${SPRINTNN_UTF8PROC} ${CMAKE_DL_LIBS})
# The kernels need vectors of a fixed size, and would gain nothing from the x86 sets left out here.
target_compile_definitions(sprintnn_internals INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
target_link_libraries(sprintnn PRIVATE sprintnn_internals)

# A source that Highway compiles for each instruction set includes itself, so it is a unit of its own. Contraction
# turns its formulas' a * b + c into one instruction; ISO mode has that off, and all other code keeps it off so as to
# round alike on every machine. GCC's temporary expression replacement reorders the unrolled products until their
# sums spill.
get_target_property(library_sources sprintnn SOURCES)
list(FILTER library_sources EXCLUDE REGEX "embedded_headers|TARGET_OBJECTS")
set(simd_sources "")
foreach(source IN LISTS library_sources)
  file(STRINGS ${source} highway_line REGEX "^#include .hwy/foreach_target[.]h" LIMIT_COUNT 1)
  if(highway_line)
    list(APPEND simd_sources ${source})
  endif()
endforeach()
set_source_files_properties(${simd_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS
  "-ffp-contract=fast;$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>")

# The library again, for the tests to run under the address and undefined-behaviour sanitizers. It is built for a
# quick compilation: barely optimised, for two instruction sets, and without the checks on pointers that the
# address sanitizer mostly repeats. The reference would be too slow so, and is a unit that it leaves out.
file(GLOB reference_sources CONFIGURE_DEPENDS backend/reference/*.cpp)
set_source_files_properties(${reference_sources} PROPERTIES UNITY_GROUP reference)
if(SPRINTNN_BUILD_TESTS AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize" AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(FILTER library_sources EXCLUDE REGEX backend/reference)
  add_library(sprintnn_sanitized OBJECT ${library_sources})
  add_sources_by_folder(sprintnn_sanitized formats/onnx)
  target_include_directories(sprintnn_sanitized PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(sprintnn_sanitized PRIVATE sprintnn_internals)
  target_compile_definitions(sprintnn_sanitized PRIVATE "HWY_BROKEN_TARGETS=(HWY_SSE4|HWY_AVX3)")
  target_compile_options(sprintnn_sanitized PRIVATE -O0 -w -fsanitize=address,undefined -fno-sanitize-recover=all
    -fno-sanitize=null,vptr,alignment,object-size,pointer-overflow --param=asan-instrumentation-with-call-threshold=0)
  set_property(SOURCE ${simd_sources} APPEND PROPERTY COMPILE_OPTIONS
    $<$<STREQUAL:$<TARGET_PROPERTY:NAME>,sprintnn_sanitized>:-Og>)
  set_target_properties(sprintnn_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF SIMD_SOURCES "${simd_sources}")
  add_dependencies(sprintnn_sanitized sprintnn_onnx)
endif()

# The benchmarks and their reports serve the command and the tests, and are no part of the installed library.
add_library(sprintnn_tools STATIC)
add_sources_by_folder(sprintnn_tools tools)
target_link_libraries(sprintnn_tools PUBLIC sprintnn sprintnn_internals)

add_executable(sprintnn_command)
add_sources_by_folder(sprintnn_command cli)
set_source_files_properties(cli/parser.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
target_link_libraries(sprintnn_command PRIVATE sprintnn_tools CLI11::CLI11)
target_compile_definitions(sprintnn_command PRIVATE SPRINTNN_VERSION="${PROJECT_VERSION}")
set_target_properties(sprintnn_command PROPERTIES
  OUTPUT_NAME sprintnn RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The command loads this module, from beside itself or from ../lib, only when it is one of several ranks.
if(MPI_FOUND)
  add_library(sprintnn_mpi MODULE mpi/mpi_ranks.cpp)
  target_include_directories(sprintnn_mpi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(sprintnn_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(sprintnn_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(sprintnn_command sprintnn_mpi)
  set_property(TARGET sprintnn_command APPEND PROPERTY BUILD_RPATH $ORIGIN)
endif()
