# What a wheel holds besides Python files: the module, the command, and the libraries that the two load.
# The `cuda` and `cuda12` extras put NVIDIA's libraries beside the package, and `dlopen` follows these paths too.
set(folders lib ../nvidia/cu13/lib ../nvidia/cuda_nvrtc/lib ../nvidia/cublas/lib)
list(TRANSFORM folders PREPEND $ORIGIN/ OUTPUT_VARIABLE from_module)
list(TRANSFORM folders PREPEND $ORIGIN/../ OUTPUT_VARIABLE from_command)
set_target_properties(sprintnn_python PROPERTIES INSTALL_RPATH "${from_module}")
set_target_properties(sprintnn_command PROPERTIES INSTALL_RPATH "${from_command}")
# Unlike a RUNPATH, an RPATH also finds what those libraries load in turn.
foreach(target sprintnn_python sprintnn_command)
  set_property(TARGET ${target} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endforeach()
install(TARGETS sprintnn_python sprintnn_command
  LIBRARY DESTINATION sprintnn RUNTIME DESTINATION sprintnn/bin)

# A wheel holds no links, so each library is copied under the name that the loader asks for.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES
    MODULES $<TARGET_FILE:sprintnn_python> EXECUTABLES $<TARGET_FILE:sprintnn_command>
    RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+]|z)[.]so")
  set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/sprintnn/lib")
  file(MAKE_DIRECTORY "${folder}")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(REAL_PATH "${library}" real)
    file(COPY_FILE "${real}" "${folder}/${name}")
    # Its licence goes with it. Debian keeps one for each package, whose files may be listed without /usr.
    string(REGEX REPLACE "^/usr" "*" listed "${real}")
    execute_process(COMMAND dpkg-query --search "${listed}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:]+" package "${owner}")
    if(package AND EXISTS "/usr/share/doc/${package}/copyright")
      file(COPY_FILE "/usr/share/doc/${package}/copyright" "${folder}/${name}.copyright")
    else()
      message(WARNING "No licence was found for ${name}; add it before you pass the wheel on")
    endif()
  endforeach()
  # Those files refer to these texts.
  file(GLOB texts /usr/share/common-licenses/*GPL-[23]* /usr/share/common-licenses/Apache-2.0)
  file(COPY ${texts} DESTINATION "${folder}/common-licenses")
]])
