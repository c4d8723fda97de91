find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(sprintnn_tests ${test_sources})
target_include_directories(sprintnn_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sprintnn_tests PRIVATE sprintnn sprintnn_internals GTest::gmock_main rapidcheck)
# The tests' own code is not worth the optimiser's time.
target_compile_options(sprintnn_tests PRIVATE -O0)
set_target_properties(sprintnn_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# With a toolkit at hand, our declarations of NVIDIA's interfaces are compared with its headers.
find_path(SPRINTNN_CUDA_HEADERS cublasLt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(SPRINTNN_CUDA_HEADERS)
  target_include_directories(sprintnn_tests SYSTEM PRIVATE ${SPRINTNN_CUDA_HEADERS})
endif()

# One process for each core: a process for each test would start CUDA hundreds of times.
cmake_host_system_information(RESULT shards QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR last_shard "${shards} - 1")
foreach(shard RANGE ${last_shard})
  add_test(NAME library_${shard} COMMAND sprintnn_tests --gtest_brief=1)
  set_tests_properties(library_${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${shard}")
endforeach()
