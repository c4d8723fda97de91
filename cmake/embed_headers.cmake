# Writes OUTPUT, which defines embedded_headers() from HEADERS (paths below ROOT, separated by commas).
string(REPLACE "," ";" headers "${HEADERS}")
set(entries "")
foreach(header IN LISTS headers)
  file(READ "${ROOT}/${header}" text)
  string(APPEND entries "    {\"${header}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"backend/cuda/runtime/compiler.hpp\"

std::span<const sprintnn::cuda::EmbeddedHeader> sprintnn::cuda::embedded_headers() {
  static constexpr EmbeddedHeader kHeaders[]{
${entries}  };
  return kHeaders;
}
")
