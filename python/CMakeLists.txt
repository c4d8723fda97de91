find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.10 or later, with its headers. On Debian or Ubuntu, install "
    "python3-dev, or run pip with SPRINTNN_SETUP=1 in its environment.")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are neither linted nor held to our warnings.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(sprintnn_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS)
add_sources_by_folder(sprintnn_python bindings)
target_compile_options(sprintnn_python PRIVATE -Wall -Wextra -Wshadow
  $<$<BOOL:${SPRINTNN_WARNINGS_AS_ERRORS}>:-Werror>)
target_compile_definitions(sprintnn_python PRIVATE SPRINTNN_VERSION="${PROJECT_VERSION}")
target_link_libraries(sprintnn_python PRIVATE sprintnn sprintnn_internals)
target_link_options(sprintnn_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/sprintnn)
set_target_properties(sprintnn_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} EXPORT_COMPILE_COMMANDS ON)

if(SKBUILD)
  include(${PROJECT_SOURCE_DIR}/cmake/wheel.cmake)
  return()
endif()

# Links complete the package in the build folder, so that the tests need no wheel.
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/sprintnn ${package}/bin/sprintnn SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} sprintnn/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
