# Builds src/formats/onnx into `target`, with classes generated from the installed ONNX schema. Protobuf's headers reach
# that folder alone.
function(add_onnx_format target)
  find_package(Protobuf REQUIRED)
  find_file(SPRINTNN_ONNX_SCHEMA onnx/onnx.proto REQUIRED)

  # A package of our own keeps the classes apart from those of any other ONNX library in the same program.
  set(folder ${PROJECT_BINARY_DIR}/generated)
  file(READ ${SPRINTNN_ONNX_SCHEMA} schema)
  string(REPLACE "package onnx;" "package sprintnn.onnx.proto;" schema "${schema}")
  file(GENERATE OUTPUT ${folder}/onnx_schema.proto CONTENT "${schema}")
  add_custom_command(
    OUTPUT ${folder}/onnx_schema.pb.cc ${folder}/onnx_schema.pb.h
    COMMAND protobuf::protoc --cpp_out=lite:. onnx_schema.proto
    WORKING_DIRECTORY ${folder}
    DEPENDS ${folder}/onnx_schema.proto
    COMMENT "Generating the ONNX classes"
    VERBATIM)
  set_source_files_properties(${folder}/onnx_schema.pb.cc PROPERTIES COMPILE_OPTIONS "-w;-O1")

  add_library(sprintnn_onnx OBJECT ${folder}/onnx_schema.pb.cc)
  add_sources_by_folder(sprintnn_onnx formats/onnx)
  target_include_directories(sprintnn_onnx PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(sprintnn_onnx SYSTEM PRIVATE ${folder} ${Protobuf_INCLUDE_DIRS})
  target_link_libraries(sprintnn_onnx PRIVATE sprintnn_internals)

  target_sources(${target} PRIVATE $<TARGET_OBJECTS:sprintnn_onnx>)
  # The shared library: Debian's archive is not position-independent.
  target_link_libraries(${target} PRIVATE ${Protobuf_LITE_LIBRARY})
endfunction()
