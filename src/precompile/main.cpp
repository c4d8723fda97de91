// A step of the build: compiles the kernels that depend on no table, and writes them as C++.
//
//     sprintnn_precompile OUTPUT.cpp CAPABILITY...
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <iostream>

#include "backend/cuda/feed/embedding_tables.hpp"
#include "backend/cuda/feed/sample_feed.hpp"
#include "backend/cuda/paths/ensemble/source.hpp"
#include "core/parallel.hpp"
#include "core/threads.hpp"
#include "sprintnn/error.hpp"

namespace sprintnn::cuda {
namespace {

std::vector<Source> standard_sources() {
  std::vector sources{SampleFeed::source(), EmbeddingTables::source(), ensemble::lists_source()};
  for (const int row_tiles : ensemble::kRowTileChoices) {
    const ensemble::Kernels kernels = ensemble::standard_kernels(row_tiles);
    sources.insert(sources.end(), {kernels.training, kernels.prediction});
  }
  return sources;
}

std::vector<Target> known_targets(std::span<char*> capabilities) {
  std::vector<Target> targets;
  for (const char* text : capabilities) {
    try {
      require_compiler_for(std::stoi(text));
      targets.push_back(target_for(std::stoi(text)));
    } catch (const DeviceError& error) {
      std::cout << "The GPU's kernels for sm_" << text << " will compile at their first use: " << error.what()
                << '\n';
    }
  }
  return targets;
}

std::string literal(std::string_view bytes) {
  const std::span digits(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return fmt::format(R"("\{:o}")", fmt::join(digits, "\\"));
}

/// Defines `entry` and then the number.
std::string define_entry(std::size_t number, const Source& source, const Target& target) {
  const Binary binary = compile(source, target);
  return fmt::format(
      "constexpr const char* kernels{0}[]{{\"{1}\"}};\nconstexpr const char* symbols{0}[]{{\"{2}\"}};\n"
      "constexpr PrecompiledKernels entry{0}{{{{{3}, {4}}}, {5}000, {6}sv, kernels{0}, symbols{0}, "
      "{7}sv}};\n",
      number, fmt::join(source.kernels, "\", \""), fmt::join(binary.symbols, "\", \""), target.capability,
      target.hopper, std::stoi(compiler_version()), literal(source.text), literal(binary.cubin));
}

void write_table(const char* path, std::span<const Target> targets) {
  const std::vector<Source> sources = standard_sources();
  std::vector<std::string> entries(sources.size() * targets.size());
  run_jobs(entries.size(), thread_count(0), [&](std::size_t i) {
    entries[i] = define_entry(i, sources[i % sources.size()], targets[i / sources.size()]);
  });
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << "#include <array>\n\n#include \"backend/cuda/runtime/precompiled.hpp\"\n\n"
          "namespace sprintnn::cuda {\nusing namespace std::literals;\n";
  for (const std::string& entry : entries) file << entry;
  file << "std::span<const PrecompiledKernels> precompiled_kernels() {\n"
       << "  static constexpr std::array<PrecompiledKernels, " << entries.size() << "> kAll{";
  for (std::size_t i = 0; i < entries.size(); ++i) file << "entry" << i << ", ";
  file << "};\n  return kAll;\n}\n}\n";
  file.close();
}

}  // namespace
}  // namespace sprintnn::cuda

int main(int count, char** arguments) {
  try {
    sprintnn::cuda::write_table(arguments[1],
                                sprintnn::cuda::known_targets({arguments + 2, arguments + count}));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n-DSPRINTNN_PRECOMPILE= builds without this step\n";
    return 1;
  }
}
