find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(sprintnn_tests)
add_sources_by_folder(sprintnn_tests .)
target_include_directories(sprintnn_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sprintnn_tests PRIVATE sprintnn_tools GTest::gmock_main rapidcheck)
# The tests' own code is not worth the optimiser's time.
target_compile_options(sprintnn_tests PRIVATE -O0)
set_target_properties(sprintnn_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# With a toolkit at hand, our declarations of NVIDIA's interfaces are compared with its headers.
find_path(SPRINTNN_CUDA_HEADERS cublasLt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(SPRINTNN_CUDA_HEADERS)
  target_include_directories(sprintnn_tests SYSTEM PRIVATE ${SPRINTNN_CUDA_HEADERS})
endif()

# The planner and the threads' protocol again, under ThreadSanitizer. It cannot follow OpenMP, and it cannot be
# combined with the other sanitizers.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  file(GLOB planner_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/plan/*.cpp)
  add_executable(race_tests plan/random_plan_test.cpp ${planner_sources}
    ${PROJECT_SOURCE_DIR}/src/core/option_names.cpp)
  target_include_directories(race_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(race_tests PRIVATE sprintnn_internals GTest::gtest_main rapidcheck)
  target_compile_options(race_tests PRIVATE -O1 -g1 -fsanitize=thread)
  target_link_options(race_tests PRIVATE -fsanitize=thread)
  set_target_properties(race_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # Older sanitizers fail to start under a recent kernel's address randomisation, so drop it where we may.
  execute_process(COMMAND setarch -R true RESULT_VARIABLE setarch_failed ERROR_QUIET)
  if(NOT setarch_failed)
    set(without_randomisation setarch -R)
  endif()
  add_test(NAME races COMMAND ${without_randomisation} $<TARGET_FILE:race_tests> --gtest_brief=1)
endif()

# The tests' and the command's own objects, linked to the sanitized library. The ordinary one adds what that lacks.
# The command is there for its readers, so it keeps the quick kernels.
if(TARGET sprintnn_sanitized)
  set(objects $<TARGET_OBJECTS:sprintnn_sanitized>)
  add_executable(sanitized_tests ${objects} $<TARGET_OBJECTS:sprintnn_tests>)
  get_target_property(simd_sources sprintnn_sanitized SIMD_SOURCES)
  list(JOIN simd_sources | any_simd_source)
  add_executable(sanitized_command "$<FILTER:${objects},EXCLUDE,${any_simd_source}>" $<TARGET_OBJECTS:sprintnn_command>)
  foreach(program sanitized_tests sanitized_command)
    target_link_libraries(${program} PRIVATE sprintnn_tools -fsanitize=address,undefined)
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endforeach()
  target_link_libraries(sanitized_tests PRIVATE GTest::gmock_main rapidcheck)
  # Left out for their time: NVRTC, statistics, the large cases, and the back ends that run the same code.
  string(JOIN : unsanitized
    *cuda* Cuda* KernelCache.* MatrixKernels.* PicturePlans.* GpuRanks.*
    FiniteDifferences.* Tangents.* RandomPlans.* Divergence/* DivergenceEstimate.* DivergenceSharding.* *InverseAccuracy*
    EveryBackend.* SharedBatches.* Ensemble.TheOutOfFold* Ensemble.ClassWeights* Inverse.TakesPanels*
    Matmul.GivesTheSameBits* */Table_* */Pixels_* */ThousandClasses_* */MoreTiles* *Field_* */TeamsOfTwo_* */Deep_*
    */SeveralPatches* */StateOffChip_* */TooWide* */Digits_* */ManyFilters_* */CrowdedEmbeddings_*
    *reference *AVX3 *SSE4 *EMU128 *SCALAR *cpu_sequential *cpu_graph *cpu_tiles)
endif()

# One process for each core: a process for each test would start CUDA hundreds of times.
cmake_host_system_information(RESULT shards QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR last_shard "${shards} - 1")
set(compiling CudaCompile.*:CudaPaths.*:CudaWithoutHopper.*)
foreach(shard RANGE ${last_shard})
  add_test(NAME library_${shard} COMMAND sprintnn_tests --gtest_brief=1 --gtest_filter=-${compiling})
  add_test(NAME nvrtc_${shard} COMMAND sprintnn_tests --gtest_brief=1 --gtest_filter=${compiling})
  set(share GTEST_TOTAL_SHARDS=${shards} GTEST_SHARD_INDEX=${shard})
  set_tests_properties(library_${shard} nvrtc_${shard} PROPERTIES ENVIRONMENT "${share}" COST 2)
  if(TARGET sanitized_tests)
    add_test(NAME sanitized_${shard}
      COMMAND ${without_randomisation} $<TARGET_FILE:sanitized_tests> --gtest_brief=1 --gtest_filter=-${unsanitized})
    set_tests_properties(sanitized_${shard} PROPERTIES ENVIRONMENT "${share}" COST 1)
  endif()
endforeach()

# NVRTC 12.0 comes from NVIDIA's wheel, which tests/requirements.txt lists.
file(GLOB oldest_nvrtc ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cuda_nvrtc/lib)
if(oldest_nvrtc)
  add_test(NAME nvrtc_12_0 COMMAND sprintnn_tests --gtest_brief=1 --gtest_filter=CudaWithoutHopper.*)
  set_tests_properties(nvrtc_12_0 PROPERTIES ENVIRONMENT "SPRINTNN_CUDA_LIBS=${oldest_nvrtc};SPRINTNN_TEST_NVRTC=12.0"
    COST 3)
endif()

# For bench/python_speed.py.
add_executable(one_row EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/one_row.cpp)
target_link_libraries(one_row PRIVATE sprintnn)
set_target_properties(one_row PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The benchmarks of the mappings and of the paths, which need a GPU, and that of what runs in a caller's own loop.
foreach(name grids mappings paths sectors in_loops)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE sprintnn_tools)
  set_target_properties(bench_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
