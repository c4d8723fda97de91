# `cmake --install`: the command, the headers, and a shared library made of the static one's objects. It
# carries its own dependencies, so `find_package(sprintnn)` looks for nothing else.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries are installed")
include(GNUInstallDirs)

file(GENERATE OUTPUT empty.cpp CONTENT "")
add_library(sprintnn_shared SHARED ${PROJECT_BINARY_DIR}/empty.cpp)
target_compile_features(sprintnn_shared PUBLIC cxx_std_20)
target_include_directories(sprintnn_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(sprintnn_shared PRIVATE -Wl,--whole-archive sprintnn -Wl,--no-whole-archive)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(sprintnn_shared PRIVATE LINKER:--version-script=${exports})
set_target_properties(sprintnn_shared PROPERTIES LINK_DEPENDS ${exports})
# Raise the binary interface's version whenever a public struct changes, or older programs would crash in it.
set_target_properties(sprintnn_shared PROPERTIES
  OUTPUT_NAME sprintnn EXPORT_NAME sprintnn
  VERSION 1.0.0 SOVERSION 1)

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sprintnn_command PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
install(TARGETS sprintnn_command)
install(TARGETS sprintnn_shared EXPORT sprintnn)
if(TARGET sprintnn_mpi)
  install(TARGETS sprintnn_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/sprintnn TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sprintnn)
write_basic_package_version_file(sprintnnConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT sprintnn NAMESPACE sprintnn:: FILE sprintnnConfig.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/sprintnnConfigVersion.cmake DESTINATION ${package_folder})
