# What a wheel holds besides Python files: the module and the command. `scripts/wheel` adds their libraries.
# The `cuda` and `cuda12` extras put NVIDIA's libraries beside the package, and `dlopen` follows these paths too.
set(folders ../nvidia/cu13/lib ../nvidia/cuda_nvrtc/lib ../nvidia/cublas/lib)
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
