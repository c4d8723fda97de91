# A project of its own, against an installed sprintnn. The test build includes it too.
cmake_minimum_required(VERSION 3.22)
project(sprintnn_examples LANGUAGES CXX)

if(NOT TARGET sprintnn::sprintnn)
  find_package(sprintnn 0.1 REQUIRED)
endif()

enable_testing()
foreach(example train_and_predict real_time surrogate)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sprintnn::sprintnn)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()
