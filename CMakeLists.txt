cmake_minimum_required(VERSION 3.22)

# pip cannot ask for a compiler or a system library, so on request the build installs them itself.
if(SKBUILD AND "$ENV{SPRINTNN_SETUP}")
  execute_process(COMMAND bash ${CMAKE_CURRENT_LIST_DIR}/scripts/setup python COMMAND_ERROR_IS_FATAL ANY)
endif()

project(sprintnn VERSION 0.1.0 DESCRIPTION "Fast training and prediction for small neural networks" LANGUAGES CXX)

option(SPRINTNN_BUILD_TESTS "Build the tests" OFF)
option(SPRINTNN_BUILD_PYTHON "Build the Python module" OFF)
option(SPRINTNN_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${SPRINTNN_WARNINGS_AS_ERRORS}>:-Werror>)

include(cmake/dependencies.cmake)
include(cmake/sources_by_folder.cmake)
add_subdirectory(src)

if(SPRINTNN_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(SPRINTNN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(fuzz)
endif()
