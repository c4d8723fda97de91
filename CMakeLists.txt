cmake_minimum_required(VERSION 3.22)
project(sprintnn VERSION 0.1.0 DESCRIPTION "Fast training and prediction for small neural networks" LANGUAGES CXX)

option(SPRINTNN_BUILD_TESTS "Build the tests" OFF)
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

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(ZLIB REQUIRED)
find_package(CLI11 REQUIRED)
find_library(SPRINTNN_UTF8PROC utf8proc REQUIRED)

include(cmake/sources_by_folder.cmake)
add_subdirectory(src)

if(SPRINTNN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
