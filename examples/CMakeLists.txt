# A project of its own, against an installed sprintnn. The test build includes it too.
cmake_minimum_required(VERSION 3.22)
project(sprintnn_examples LANGUAGES C CXX)

if(NOT TARGET sprintnn::sprintnn)
  find_package(sprintnn 0.1 REQUIRED)
endif()

enable_testing()
foreach(example train_and_predict real_time surrogate keep_training)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sprintnn::sprintnn)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()

# These two do not use the library. They compile the controller that real_time exports.
add_custom_command(OUTPUT controller.c controller.h COMMAND real_time controller.c controller.h DEPENDS real_time)
add_custom_target(controller DEPENDS controller.c controller.h)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

add_executable(control_loop control_loop.c)
add_dependencies(control_loop controller)
target_include_directories(control_loop PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(control_loop PRIVATE -std=c99 -pedantic)
target_link_libraries(control_loop PRIVATE m)
add_test(NAME example_control_loop COMMAND control_loop)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  add_executable(linearise linearise.f90 controller.c)
  add_dependencies(linearise controller)
  add_test(NAME example_linearise COMMAND linearise)
else()
  message(WARNING "There is no Fortran compiler, so the example linearise.f90 is left out")
endif()
