#include "formats/model/safetensors.hpp"
#include "support/compare.hpp"
#include "support/temporary_folder.hpp"
#include "support/toy_data.hpp"

namespace sprintnn::test {
namespace {

class ModelFile : public testing::Test {
 protected:
  void SetUp() override { model_.save(path_); }

  /// Loads the model with its description edited, under a right checksum.
  auto loading_with(const std::string& from, const std::string& to) {
    Safetensors contents = read_safetensors(path_);
    std::string& description = contents.metadata.at("sprintnn");
    description.replace(description.find(from), from.size(), to);
    return [path = folder_.write("edited", encode_safetensors(contents))] { Model::load(path); };
  }

  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_.path() / "model";
  Dataset data_ = ToyRows(50).chequered();
  Model model_ = train(data_, {.hidden = {3}, .activation = Activation::gelu, .epochs = 2}).model;
};

TEST_F(ModelFile, PredictsTheSameAfterLoading) {
  EXPECT_EQ(Model::load(path_).predict(data_).values, model_.predict(data_).values);
}

TEST_F(ModelFile, AnyCutOrChangedByteIsRefused) {
  const std::string bytes = contents_of(path_);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 1;
    EXPECT_THROW(Model::load(folder_.write("changed", changed)), DataError) << at;
    EXPECT_THROW(Model::load(folder_.write("cut", bytes.substr(0, at))), DataError) << at;
  }
}

TEST_F(ModelFile, ADescriptionThatDoesNotFitIsRefused) {
  EXPECT_THAT(loading_with(R"("format":2)", R"("format":99)"), fails_with<DataError>("format 99", "update"));
  EXPECT_THAT(loading_with(R"("units":3)", R"("units":4)"), fails_with<DataError>("wrong shape"));
  EXPECT_THAT(loading_with(R"("features":[0,1])", R"("features":[0,7])"),
              fails_with<DataError>("column number"));
  EXPECT_THAT(loading_with("gelu", "magic"), fails_with<DataError>("'magic'"));
}

}  // namespace
}  // namespace sprintnn::test
