#include "net/network_spec.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "net/description.hpp"
#include "net/network_json.hpp"
#include "sprintnn/error.hpp"
#include "support/cases.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

Network network_of(const std::string& spec, int inputs = 784) {
  return build_network(spec, Network(inputs), 10);
}

TEST(NetworkSpec, ALineGivesItsLayersAndTheOutputLayer) {
  EXPECT_THAT(
      describe_layers(
          network_of("conv:16:3, relu,maxpool:2,conv:8:3x5:2:same,globalpool,flatten,dense:64,leaky_relu")),
      testing::ElementsAre("conv 3x3 -> 16x26x26 relu", "maxpool 2x2 -> 16x13x13", "conv 3x5 -> 8x7x7",
                           "avgpool 7x7 -> 8x1x1", "dense 64 leaky-relu", "dense 10"));
  EXPECT_EQ(network_of("digits").parameter_count(), 133816);
}

TEST(NetworkSpec, BlocksNestAndTakeAnActivation) {
  EXPECT_THAT(
      describe_layers(network_of("skip(dense:6,mish,residual(layernorm,dense:9,gelu,dense:6),clamp:0:6)", 5)),
      testing::ElementsAre("dense 6 mish", "layernorm", "dense 9 gelu", "dense 6", "add of item 1 and item 4",
                           "clamp:0:6", "concatenation -> 11 of the input and item 6", "dense 10"));
  const Network maps = network_of("skip(conv:3:3:pad=same),residual(relu,conv:4:1)");
  EXPECT_EQ(maps.shape(maps.nodes().back().operands[0]).text(), "4x28x28");
}

TEST(NetworkSpec, ABlockOfOneDenseLayerIsAResidualLayer) {
  EXPECT_TRUE(network_of("dense:8,residual(layernorm,dense:8,relu,dropout:0.5)") ==
              network_of("dense:8,layernorm,dense:8:residual=true,relu,dropout:0.5"));
}

TEST(NetworkSpec, ABlockOfSeveralLayersStartsNearTheIdentity) {
  const std::vector<float> plain = initial_parameters(network_of("dense:8,dense:8", 8), 1);
  const std::vector<float> block = initial_parameters(network_of("residual(dense:8,dense:8)", 8), 1);
  ASSERT_EQ(block.size(), plain.size());
  constexpr std::size_t kLayer = 8 * 8 + 8;
  for (std::size_t i = 0; i < plain.size(); ++i)
    EXPECT_FLOAT_EQ(block[i], (i / kLayer == 1 ? 0.1F : 1) * plain[i]) << i;
}

TEST(NetworkSpec, BlocksCannotNestWithoutEnd) {
  std::string line = "dense:2";
  for (int depth = 0; depth < 1000; ++depth) line.insert(0, "skip(").push_back(')');
  EXPECT_THAT([&] { network_of(line); }, fails_with<OptionError>("at most 16 deep"));
}

TEST(NetworkSpec, OnlyABranchingNetworkIsStoredAsNodes) {
  EXPECT_TRUE(network_to_json(network_of("conv:2:3,elu,dense:8,residual(dense:8)")).contains("layers"));
  EXPECT_EQ(network_to_json(network_of("skip(dense:3,clamp:0:inf)", 4)), nlohmann::json::parse(R"({
    "inputs": 4, "embeddings": [], "nodes": [
      {"type": "dense", "from": [0], "units": 3}, {"type": "function", "from": [1], "function": "clamp:0:inf"},
      {"type": "concatenate", "from": [0, 2]}, {"type": "dense", "from": [3], "units": 10}]})"));
}

TEST(NetworkSpec, AStoredGraphIsChecked) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {R"({"type": "add", "from": [0, 1]})", "node 1: it reads node 1, which is not before it"},
      {R"({"type": "add", "from": [0]})", "takes 2 operands, not 1"},
      {R"({"type": "dense", "from": [], "units": 2})", "takes 1 operand, not 0"},
      {R"({"type": "dense", "from": [-1], "units": 2})", "whole number"},
      {R"({"type": "dense", "from": [0], "units": 2, "activation": "relu"})", "its fields should be"},
      {R"({"type": "lstm", "from": [0]})", "no 'lstm' node"},
      {R"({"type": "function", "from": [0], "function": "tan"})", "no function 'tan'"},
      {R"({"type": "slice", "from": [0], "first": 3, "count": 2})", "2 values from place 3 of 4"},
      {R"({"type": "reshape", "from": [0], "shape": [1, 2, 3]})", "4 values do not make 1x2x3"},
      {R"({"type": "maxpool", "from": [0], "kernel": 1})", "it needs maps"},
      {R"({"type": "constant", "from": [], "shape": [4]})", "nothing reads node 0"},
      {R"({"type": "constant", "from": [], "shape": [3]}, {"type": "add", "from": [0, 1]})",
       "4 and 3 values"}};
  for (const auto& mistake : mistakes) {
    const auto description =
        nlohmann::json::parse(R"({"inputs": 4, "embeddings": [], "nodes": [)" + mistake.first + "]}");
    EXPECT_THAT([&] { network_from_json(description); }, fails_with<OptionError>(mistake.second));
  }
}

TEST(NetworkSpec, AFileMayMixObjectsAndLines) {
  const TemporaryFolder folder;
  const auto file = folder.path() / "network.json";
  write_file(file,
             R"({"layers": [{"type": "conv", "channels": 4, "kernel": [3, 2], "padding": 1}, "tanh"]})");
  EXPECT_EQ(network_to_json(network_of(file.string())), network_to_json(network_of("conv:4:3x2:pad=1,tanh")));
  write_file(
      file,
      R"json([{"type": "skip", "layers": ["dense:4", {"type": "clamp:0:1"}]}, "skip(dense:2,elu)"])json");
  EXPECT_TRUE(network_of(file.string()) == network_of("skip(dense:4,clamp:0:1),skip(dense:2,elu)"));
  write_file(file, "[\"conv:4:3\",\n relu]");
  EXPECT_THAT([&] { network_of(file.string()); },
              testing::ThrowsMessage<DataError>(testing::HasSubstr("line 2")));
  write_file(file, std::string(100000, '['));
  EXPECT_THROW(network_of(file.string()), DataError);
}

TEST(NetworkSpec, EveryCaseSurvivesJson) {
  for (const Case& c : cases()) {
    const Network network = c.build();
    const Network again = network_from_json(nlohmann::json::parse(network_to_json(network).dump()));
    EXPECT_TRUE(again == network) << c.name;
  }
}

TEST(NetworkSpec, AMistakeNamesTheLayerAndTheShapes) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"conv:8:5,maxpool:8,conv:8:5", "layer 3 ('conv:8:5'): its 5x5 window does not fit its 8x3x3 input"},
      {"dense:8,conv:4:3", "layer 2 ('conv:4:3'): it needs maps, but its input is a row of 8 values"},
      {"input:3x32x32", "784 values, which do not make 3x32x32"},
      {"conv:8", "it needs its kernel"},
      {"conv:8:3:0", "must be from 1"},
      {"conv:8:2.5", "whole number"},
      {"conv:8:3:strid=2", "it has no 'strid'"},
      {"conv:99999:1", "more than"},
      {"maxpool:2:2:2", "padding must be smaller"},
      {"relu", "must follow a layer"},
      {"hashgrid", "1 to 4 coordinates, and is given 784"},
      {"hashgrid:blend=cubic", "linear or smoothstep"},
      {"hashgrid:levels=40", "from 1 to 32 levels"},
      {"dense:4,fourier:8", "must come first"},
      {"fourier", "needs its number of waves"},
      {"fourier:8:sigma=0", "above 0"},
      {"sine:omega=30", "must follow a dense layer"},
      {"dense:4,sine:omega=-1", "above 0"},
      {"dense:4,relu,tanh", "one activation"},
      {"dense:4,dropout:1", "below 1"},
      {"dense:4,dropout:half", "wrong type"},
      {"dense:4:residual=true", "784 inputs to its 4 outputs"},
      {"residual(dense:8,relu)",
       "layer 1 ('residual(dense:8,relu)'): it cannot add its 784 inputs to its 8 outputs; end it with "
       "dense:784"},
      {"conv:4:3,residual(conv:4:3)", "its 4x26x26 inputs to its 4x24x24 outputs"},
      {"skip(conv:4:3)", "cannot join maps of 1x28x28 and 4x26x26"},
      {"dense:4,skip(dense:4,skip(dense:x))",
       "its layer 2 ('skip(dense:x)'): its layer 1 ('dense:x'): its units must be"},
      {"residual()", "it needs layers"},
      {"skip", "it needs layers"},
      {"skip(dense:4,relu", "parentheses do not match"},
      {"dense:4),relu", "parentheses do not match"},
      {"skip(dense:4)(dense:4)", "parentheses do not match"},
      {"dense(relu)", "it has no 'layers'"},
      {"skip(input:1x28x28,dense:4)", "must come first"},
      {"dense:4,clamp:1", "2 numbers"},
      {"lstm:4", "no such layer"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { network_of(mistake.first); },
                testing::ThrowsMessage<OptionError>(testing::HasSubstr(mistake.second)));
  }
  EXPECT_THAT([] { network_of("conv:4:3", 30); },
              testing::ThrowsMessage<OptionError>(testing::HasSubstr("input:1x28x28")));
}

}  // namespace
}  // namespace sprintnn::test
