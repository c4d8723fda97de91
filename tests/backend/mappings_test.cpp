// No mapping may change a result.
#include "backend/cuda/feed/mappings.hpp"

#include "backend/reference/reference_engine.hpp"
#include "divergence/known_sources.hpp"
#include "net/network.hpp"
#include "net/network_spec.hpp"
#include "support/backends.hpp"
#include "support/compare.hpp"
#include "train/epoch_runner.hpp"

namespace sprintnn::test::mappings {
namespace {

using divergence::Mapping;

constexpr int kRows = 1500;
constexpr int kColumns = 5;

/// Two columns of skewed codes, some missing, and three of numbers.
class SkewedRows {
 public:
  static constexpr int kCategories = 70'000;

  SkewedRows() {
    const std::vector<unsigned> many = draw_rows(zipf_frequencies(kCategories, 1.2, 1), kRows, 2);
    const std::vector<unsigned> few = draw_rows(zipf_frequencies(300, 1.5, 3), kRows, 4);
    for (unsigned row = 0; row < kRows; ++row) {
      by_rows_.push_back(static_cast<float>(many[row]));
      by_rows_.push_back(row % 13 == 0 ? -1 : static_cast<float>(few[row]));
      for (unsigned key = 2; key < kColumns; ++key) by_rows_.push_back(random_symmetric(key, row));
      targets_.insert(targets_.end(), {by_rows_.back(), static_cast<float>(few[row] % 2)});
      classes_.push_back(static_cast<int>(few[row] % 2));
      weights_.push_back(1 + random_symmetric(9, row));
    }
    for (int i = 0; i < kRows * kColumns; ++i)
      by_columns_.push_back(by_rows_[i % kRows * kColumns + i / kRows]);
  }

  [[nodiscard]] Samples samples(const EngineSpec& spec, bool column_major = false) const {
    Samples samples{.rows = kRows,
                    .floats = column_major ? by_columns_ : by_rows_,
                    .weights = weights_,
                    .column_major = column_major};
    if (spec.training->loss == Loss::squared) {
      samples.targets = targets_;
    } else {
      samples.classes = classes_;
    }
    return samples;
  }

 private:
  std::vector<float> by_rows_;
  std::vector<float> by_columns_;
  std::vector<float> targets_;
  std::vector<int> classes_;
  std::vector<float> weights_;
};

const SkewedRows& skewed_rows() {
  static const SkewedRows rows;
  return rows;
}

EngineSpec plain_spec(Loss loss) {
  return {make_mlp(kColumns, std::array{20}, 2, {.activation = Activation::tanh}),
          {{0, 0, 0.1F, 0, 0}, {1e-5F, 1e-2F, 1, 2, 3}},
          Training{.loss = loss, .batch = 600}};
}

EngineSpec embedded_spec() {
  const Network network = make_mlp(Network(3 + 16 + 3, {{0, SkewedRows::kCategories, 3}, {1, 300, 16}}),
                                   std::array{20}, 2, {.activation = Activation::tanh});
  EngineSpec spec{network, {.shift = {}, .scale = {}, .columns = kColumns}, Training{.batch = 600}};
  for (int column = 2; column < kColumns; ++column) spec.input_map.add(column, InputShape::soft_clip);
  return spec;
}

/// The weights, both moments and the outputs after an epoch.
std::vector<std::vector<float>> train_once(Engine& engine, const EngineSpec& spec,
                                           bool column_major = false) {
  std::vector<float> weights(spec.network.shapes().parameter_count);
  for (unsigned i = 0; i < weights.size(); ++i) weights[i] = 0.3F * random_symmetric(1, i);
  engine.write(State::weights, weights);
  engine.bind(skewed_rows().samples(spec, column_major));
  EpochRunner(engine, {.peak_rate = 1e-3}, {.count = kRows}, spec.training->batch, true).run_epoch();
  engine.predict({.first = 100, .count = 600});
  const std::span<const float> outputs = engine.outputs();
  return {engine.read(State::weights),
          engine.read(State::first_moments),
          engine.read(State::second_moments),
          {outputs.begin(), outputs.end()}};
}

class Mapped : public PublicBackendTest {
 protected:
  /// Also checks that the engine did take the mapping.
  static auto train_with(EngineSpec spec, Mapping mapping, bool column_major = false) {
    spec.ablation.mapping = mapping;
    const auto engine = GetParam().make(spec);
    auto results = train_once(*engine, spec, column_major);
    EXPECT_EQ(engine->mapping(), mapping);
    return results;
  }
};

class MappedRows : public Mapped {};

TEST_P(MappedRows, GiveTheSameBitsInAnyLayout) {
  const EngineSpec spec =
      plain_spec(GetParam().precision == Precision::bf16 ? Loss::squared : Loss::cross_entropy);
  const auto expected = train_with(spec, Mapping::in_place);
  for (const bool column_major : {false, true}) {
    for (const Mapping mapping : {Mapping::pad_rows, Mapping::repack_epoch})
      EXPECT_TRUE(train_with(spec, mapping, column_major) == expected)
          << static_cast<int>(mapping) << column_major;
  }
  ::setenv("SPRINTNN_CUDA_DATA_BYTES", "30000", 1);
  EXPECT_TRUE(train_once(*GetParam().make(spec), spec, true).front() == expected.front()) << "from the host";
  ::unsetenv("SPRINTNN_CUDA_DATA_BYTES");
}

class MappedTables : public Mapped {};

TEST_P(MappedTables, MatchTheReferenceAndGiveTheSameBitsInAnyLayout) {
  const EngineSpec spec = embedded_spec();
  const auto expected = train_with(spec, Mapping::pad_rows);
  reference::ReferenceEngine<double> oracle(spec);
  const Index tables = spec.network.shapes().first_table;
  EXPECT_LT(relative_error(std::span(expected[1]).subspan(tables),
                           std::span<const float>(train_once(oracle, spec)[1]).subspan(tables)),
            GetParam().precision == Precision::bf16 ? 4e-2 : 1e-4);
  EXPECT_TRUE(train_with(spec, Mapping::repack_epoch, true) == expected);
  // With room for the rows but not for their records, and then with room for neither.
  for (const char* limit : {"60000", "30000"}) {
    ::setenv("SPRINTNN_CUDA_DATA_BYTES", limit, 1);
    EXPECT_TRUE(train_with(spec, Mapping::repack_epoch).front() == expected.front()) << limit;
    ::unsetenv("SPRINTNN_CUDA_DATA_BYTES");
  }
}

std::vector<Backend> gpu_backends(std::initializer_list<std::string_view> names) {
  std::vector<Backend> backends = every_backend();
  std::erase_if(backends,
                [&](const Backend& backend) { return std::ranges::count(names, backend.name) == 0; });
  return backends;
}

INSTANTIATE_TEST_SUITE_P(, MappedRows,
                         testing::ValuesIn(gpu_backends({"cuda_bf16_resident", "cuda_fp32_resident",
                                                         "cuda_bf16_streaming", "cuda_fp32_streaming",
                                                         "cuda_bf16_library", "cuda_fp32_library",
                                                         "cuda_bf16_graph"})),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, MappedTables,
                         testing::ValuesIn(gpu_backends({"cuda_fp32_graph", "cuda_bf16_tiles",
                                                         "cuda_bf16_resident"})),
                         testing::PrintToStringParamName());

/// The choice for four million rows, of which it reads only the shape.
Mapping taken_for(EngineSpec spec, Index steps, bool column_major, Index spare_bytes = Index{1} << 40U) {
  spec.planned_steps = steps;
  if (spec.training) spec.training->batch = 65536;
  return map_rows(spec, {.rows = 4'000'000, .column_major = column_major}, kH100, spare_bytes);
}

TEST(GpuMappings, TransposeOnceIfThatRepaysAndFits) {
  EngineSpec spec{make_mlp(28, std::array{64, 64}, 1, {}), InputMap::identity(28), Training{}};
  EXPECT_EQ(taken_for(spec, 3000, true), Mapping::pad_rows);
  EXPECT_EQ(taken_for(spec, 5, true), Mapping::repack_epoch);
  EXPECT_EQ(taken_for(spec, 3000, true, 1 << 20), Mapping::repack_epoch);
  spec.training.reset();
  EXPECT_EQ(taken_for(spec, 3000, false), Mapping::in_place);
}

TEST(GpuMappings, EncodeOnceIfThatRepaysAndFits) {
  const EngineSpec spec = embedded_spec();
  EXPECT_EQ(taken_for(spec, 3000, false), Mapping::pad_rows);
  EXPECT_EQ(taken_for(spec, 5, false), Mapping::repack_epoch);
  EXPECT_EQ(taken_for(spec, 3000, false, 1 << 20), Mapping::repack_epoch);
}

}  // namespace
}  // namespace sprintnn::test::mappings
