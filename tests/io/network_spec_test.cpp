#include "net/network_spec.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "sprintnn/error.hpp"
#include "support/cases.hpp"
#include "support/temporary_folder.hpp"

namespace sprintnn::test {
namespace {

Network network_of(const std::string& spec, int inputs = 784) {
  return build_network(spec, {.inputs = inputs, .layers = {}}, 10);
}

TEST(NetworkSpec, ALineGivesItsLayersAndTheOutputLayer) {
  EXPECT_THAT(
      describe_layers(
          network_of("conv:16:3, relu,maxpool:2,conv:8:3x5:2:same,globalpool,flatten,dense:64,leaky_relu")),
      testing::ElementsAre("conv 3x3 -> 16x26x26 relu", "maxpool 2x2 -> 16x13x13", "conv 3x5 -> 8x7x7",
                           "avgpool 7x7 -> 8x1x1", "dense 64 leaky-relu", "dense 10"));
  EXPECT_EQ(network_of("digits").parameter_count(), 133816);
}

TEST(NetworkSpec, AFileMayMixObjectsAndLines) {
  const TemporaryFolder folder;
  const auto file = folder.path() / "network.json";
  write_file(file,
             R"({"layers": [{"type": "conv", "channels": 4, "kernel": [3, 2], "padding": 1}, "tanh"]})");
  EXPECT_EQ(network_to_json(network_of(file.string())), network_to_json(network_of("conv:4:3x2:pad=1,tanh")));
  write_file(file, "[\"conv:4:3\",\n relu]");
  EXPECT_THAT([&] { network_of(file.string()); },
              testing::ThrowsMessage<DataError>(testing::HasSubstr("line 2")));
  write_file(file, std::string(100000, '['));
  EXPECT_THROW(network_of(file.string()), DataError);
}

TEST(NetworkSpec, EveryCaseSurvivesJson) {
  for (Case c : cases()) {
    c.rows = 1;
    const Network network = Problem(c).network;
    const Network again = network_from_json(nlohmann::json::parse(network_to_json(network).dump()));
    EXPECT_EQ(again.parameter_count(), network.parameter_count()) << c.name;
    EXPECT_TRUE(again.layers == network.layers && again.picture == network.picture) << c.name;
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
      {"dense:4,relu,tanh", "one activation"},
      {"dense:4,dropout:1", "below 1"},
      {"dense:4,dropout:half", "wrong type"},
      {"dense:4:residual=true", "784 inputs to its 4 outputs"},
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
