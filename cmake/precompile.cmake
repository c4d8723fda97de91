set(SPRINTNN_PRECOMPILE "80;90;100;120" CACHE STRING
  "Compute capabilities for which the standard GPU kernels are compiled ahead of time, if there is an NVRTC")

# Sets `output` to a generated source that holds those kernels. The program that writes it cannot link to the library,
# which waits for that source, and so it compiles the few files that it needs again.
function(precompile_kernels output embedded_source)
  add_executable(sprintnn_precompile EXCLUDE_FROM_ALL precompile/main.cpp ${embedded_source}
    backend/cuda/paths/ensemble/source.cpp backend/cuda/runtime/compiler.cpp backend/cuda/runtime/driver.cpp
    backend/cuda/runtime/shared_library.cpp backend/cuda/runtime/signal_keeper.cpp
    core/cgroups.cpp core/names.cpp core/option_names.cpp
    core/parallel.cpp core/text.cpp core/threads.cpp backend/cuda/paths/user_formulas.cpp
    expr/differentiate.cpp expr/expression.cpp expr/functions.cpp expr/parser.cpp expr/printer.cpp expr/program.cpp
    expr/user_formula.cpp)
  target_include_directories(sprintnn_precompile PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(sprintnn_precompile PRIVATE sprintnn_internals)
  target_compile_options(sprintnn_precompile PRIVATE -O0)
  set_target_properties(sprintnn_precompile PROPERTIES UNITY_BUILD ${SPRINTNN_UNITS} UNITY_BUILD_BATCH_SIZE 0)
  # Apart, this generated file is not linted with the others.
  set_source_files_properties(${embedded_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/precompiled_kernels.cpp)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND sprintnn_precompile ${generated} ${SPRINTNN_PRECOMPILE}
    DEPENDS sprintnn_precompile
    COMMENT "Compiling the standard GPU kernels"
    VERBATIM)
  set(${output} ${generated} PARENT_SCOPE)
endfunction()
