// A libFuzzer target for each reader of users' files; SPRINTNN_FUZZ_READER names one. A reader may refuse its
// input with one of our errors. Anything else is a finding.
#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "backend/cpu/row_predictor.hpp"
#include "core/environment.hpp"
#include "expr/parser.hpp"
#include "expr/user_formula.hpp"
#include "formats/matrix/matrix_file.hpp"
#include "formats/model/safetensors.hpp"
#include "formats/trace/trace_file.hpp"
#include "model/internals.hpp"
#include "net/description.hpp"
#include "net/network_json.hpp"
#include "net/network_spec.hpp"
#include "pde/problem_file.hpp"
#include "pde/solution.hpp"
#include "sprintnn/sprintnn.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn {
namespace {

std::filesystem::path as_file(const char* name, std::string_view bytes) {
  static test::TemporaryFolder folder;
  return folder.write(name, bytes);
}

/// Otherwise nearly every input would end at the checksum.
std::string with_right_checksum(std::string bytes) {
  stamp_checksum(bytes);
  return bytes;
}

void load_and_predict(const std::filesystem::path& path) {
  const Model model = Model::load(path);
  const FittedModel& fitted = Internals::fitted(model);
  const std::vector<float> row(fitted.input_map.row_size(), 1);
  for (const auto& [network, parameters] : fitted.members) {
    if (network.multiply_adds() < 1e6)
      cpu::RowPredictor(network, fitted.input_map, parameters).run(row.data());
  }
}

/// A network that is accepted must also survive a model file's description, and lower to kernels.
void build_and_run(const std::string& spec) {
  const Network network = build_network(spec, Network(36), 3);
  describe_layers(network);
  try {
    if (network_from_json(network_to_json(network)) != network)
      throw std::logic_error("the network came back changed");
  } catch (const OptionError& error) {
    throw std::logic_error(error.what());
  }
  const StepGraphs graphs(network);
  std::ignore = graphs.training({.batch = 20});
  if (graphs.shapes().multiply_adds > 1e5 || graphs.shapes().widest > 1000) return;
  const std::vector<float> row(network.inputs(), 1);
  cpu::RowPredictor(graphs, InputMap::identity(network.inputs()), initial_parameters(network, 0))
      .run(row.data());
}

void load_table(const std::string& bytes) {
  std::ignore = Dataset::load(as_file("table", bytes), {.text = {.threads = 1}}).describe();
}

void load_matrix(const std::string& bytes) { MatrixReader(as_file("matrix", bytes)).read<double>(); }

/// A format is told from its first bytes, so this keeps the fuzzer to one.
auto starting_with(std::string magic, void (*load)(const std::string&)) {
  return [magic = std::move(magic), load](const std::string& bytes) {
    load(magic + bytes.substr(std::min(magic.size(), bytes.size())));
  };
}

void load_as_both(const std::string& bytes) {
  try {
    load_matrix(bytes);
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): most tables are no matrices.
  }
  load_table(bytes);
}

/// A model's names and notation take the reader down other paths.
void predict_from_table(const std::string& bytes) {
  static const Model model =
      train(Dataset::load(as_file("trained", "a;b;c;y\n1,5 kg;x;13/01/2024;p\n2 kg;y;14/01/2024;q\n"),
                          {.text = {.missing = {"-1"}}}),
            {.hidden = {2}, .epochs = 1, .execution = {.threads = 1}})
          .model;
  const StreamOptions options{
      .read = {.text = {.threads = 1}}, .execution = {.threads = 1}, .keep = {"first"}};
  model.predict_file(as_file("table", bytes), [](const Predictions& /*part*/) {}, options);
  std::ignore = model.evaluate_file(as_file("table", bytes), options);
}

void parse_and_differentiate(const std::string& text) {
  const auto find = [](std::string_view name) { return expr::Expr::variable(name == "x" ? 0 : 1); };
  pde::values_at(partial_derivative(expr::parse(text, {find}), 0), std::array{0.5, -2.0}, 2);
  // A formula's text goes into model files, so it must read back as the same formula.
  const expr::SharedFormula formula = expr::parse_user_activation(text);
  if (expr::parse_user_activation(formula->text)->text != formula->text) std::abort();
}

/// It opens no file that the problem names.
void set_up_problem(const std::string& text) {
  PdeProblem problem = pde::read_problem(text, "problem");
  problem.data.clear();
  problem.network = "dense:2,tanh";
  const pde::System system(problem);
  pde::Sampler sampler(system, 0);
  pde::first_solution(system, pde::Magnitudes(system, sampler), 0);
}

const std::map<std::string, std::function<void(const std::string&)>> kReaders{
    {"csv", load_as_both},
    {"new-rows", predict_from_table},
    {"libsvm", starting_with("+1 1:", load_table)},
    {"idx", starting_with({0, 0}, load_table)},
    {"npy", starting_with("\x93NUMPY", load_as_both)},
    {"matrix-market", starting_with("%%MatrixMarket matrix ", load_matrix)},
    {"model", [](const auto& bytes) { load_and_predict(as_file("model", with_right_checksum(bytes))); }},
    {"onnx", [](const auto& bytes) { load_and_predict(as_file("model.onnx", bytes)); }},
    {"network", [](const auto& bytes) { build_and_run(as_file("network.json", bytes)); }},
    {"layers",
     [](std::string line) {
       // A slash or this ending would make it the name of a file.
       std::erase(line, '/');
       if (!line.ends_with(".json")) build_and_run(line);
     }},
    {"expression", parse_and_differentiate},
    {"problem", set_up_problem},
    {"trace", [](const auto& bytes) { read_trace(as_file("trace", bytes)); }}};

}  // namespace
}  // namespace sprintnn

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto& read = sprintnn::kReaders.at(std::string(sprintnn::environment("SPRINTNN_FUZZ_READER")));
  try {
    read({reinterpret_cast<const char*>(data), size});
  } catch (const sprintnn::Error& error) {
    if (std::string_view(error.what()).empty()) throw;
  }
  return 0;
}
