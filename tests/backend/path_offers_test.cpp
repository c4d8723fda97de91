// Which paths of an H100 bid for which steps. None of this needs a GPU.
#include <set>

#include "backend/cuda/paths/ensemble/layout.hpp"
#include "step/dense_chain.hpp"
#include "support/compare.hpp"
#include "support/path_cases.hpp"

namespace sprintnn::test {
namespace {

using cuda::PathKind;

KernelGraph training_graph_of(const Case& c) {
  const Problem problem(c);
  return problem.spec.network.training(problem.training);
}

Case plain_chain() { return {.name = "", .widths = {7, 19, 18, 3}, .rows = 1, .batch = 300}; }

/// The back ends in float32 whose paths take a training graph, without the names' prefix.
std::set<std::string> bidders_for(const KernelGraph& graph) {
  std::set<std::string> names;
  for (const Backend& backend : every_backend()) {
    if (!backend.path || backend.precision != Precision::fp32) continue;
    const bool bids = backend.path == PathKind::ensemble
                          ? cuda::ensemble::objection_to(graph, backend.precision, kH100).empty()
                          : cuda::best_offer(graph, cuda::usual_facts(kH100, backend.precision),
                                             {backend.schedule, backend.path})
                                .has_value();
    if (bids) names.insert(backend.name.substr(backend.name.rfind('_') + 1));
  }
  return names;
}

TEST(DenseChains, AreMatchedWithTheirLayersLossAndOptimizer) {
  Case c = plain_chain();
  c.dropout = 0.25F;
  c.loss = Loss::huber;
  c.optimizer = Optimizer::adamw;
  const DenseChain chain = match_dense_chain(training_graph_of(c)).value();
  ASSERT_EQ(chain.depth(), 3);
  EXPECT_EQ(std::tuple(chain.inputs(), chain.widest(), chain.outputs()), std::tuple(7, 19, 3));
  EXPECT_EQ(std::tuple(chain.trains, chain.loss.value(), chain.optimizer),
            std::tuple(true, c.loss, c.optimizer));
  EXPECT_EQ(chain.links[1].activation, Activation::tanh);
  EXPECT_EQ(chain.links[1].dropout, c.dropout);
  EXPECT_FALSE(match_dense_chain(Problem(c).spec.network.prediction(kTile)).value().trains);
}

TEST(DenseChains, AreNotMatchedWithAKernelMissingOrRepeated) {
  Case c = plain_chain();
  c.encoded = true;
  c.embeddings = {{0, 5, 3}, {1, 4, 2}};
  const KernelGraph whole = training_graph_of(c);
  ASSERT_EQ(match_dense_chain(whole).value().embedded_inputs, 5);
  for (int id = 0; id < std::ssize(whole.kernels); ++id) {
    KernelGraph changed = whole;
    changed.kernels.insert(changed.kernels.begin() + id, whole.kernels[id]);
    EXPECT_FALSE(match_dense_chain(changed)) << "twice " << whole.kernels[id].name;
    changed = whole;
    changed.kernels.erase(changed.kernels.begin() + id);
    EXPECT_FALSE(match_dense_chain(changed)) << "without " << whole.kernels[id].name;
  }
}

TEST(DenseChains, AreNotMatchedIfALayerReadsAnotherTensor) {
  KernelGraph graph = training_graph_of(plain_chain());
  std::get<op::Dense>(std::ranges::find(graph.kernels, "forward2", &Kernel::name)->operation).input =
      std::get<op::GatherInputs>(graph.kernels.front().operation).inputs;
  EXPECT_FALSE(match_dense_chain(graph));
}

TEST(PathOffers, ComeOnlyFromPathsThatKnowEveryKernel) {
  using Names = std::set<std::string>;
  const auto bidders_with = [](std::string network) {
    return bidders_for(training_graph_of(
        {.name = "", .widths = {36, 3}, .rows = 1, .batch = 300, .network = std::move(network)}));
  };
  EXPECT_EQ(bidders_with("dense:20,relu,dense:3"),
            (Names{"sequential", "graph", "tiles", "resident", "streaming", "library", "ensemble"}));
  for (const char* network :
       {"dense:20,relu,dense:3,tanh", "dense:20,layernorm,dense:3", "dense:36:residual=true,dense:3"})
    EXPECT_EQ(bidders_with(network), (Names{"sequential", "graph", "tiles", "resident", "ensemble"}))
        << network;
  Case embedded = plain_chain();
  embedded.encoded = true;
  embedded.embeddings = {{0, 5, 3}};
  EXPECT_EQ(bidders_for(training_graph_of(embedded)),
            (Names{"sequential", "graph", "tiles", "resident", "streaming", "ensemble"}));
  EXPECT_EQ(bidders_with("conv:4:3,relu,dense:3"), (Names{"sequential", "graph", "tiles", "chains"}));
}

TEST(PathOffers, AnOperationThatNoPathKnowsIsAnError) {
  KernelGraph graph = training_graph_of(plain_chain());
  graph.kernels.back().operation = op::FetchRows{0};
  EXPECT_THAT(bidders_for(graph), testing::IsEmpty());
  EXPECT_THAT(
      [&] {
        cuda::plan_step([&](const LoweringChoices&) { return graph; },
                        cuda::usual_facts(kH100, Precision::fp32), {});
      },
      fails_with<std::logic_error>("no path"));
}

TEST(PathOffers, ARequiredPathThatDeclinesIsAnError) {
  const Problem problem({.name = "", .widths = {7, 19, 3}});
  EXPECT_THAT(
      [&] {
        cuda::plan_step(cuda::training_step(problem.spec), cuda::usual_facts(kH100, Precision::bf16),
                        {.required = PathKind::streaming});
      },
      fails_with<std::logic_error>("streaming path does not take"));
}

/// The agreement tests run each case on every path that takes it, so this is what they cover on an H100.
TEST(PathOffers, TheCasesTryEveryActivationLossAndOptimizerOnEveryPath) {
  for (const Backend& backend : every_backend()) {
    if (!backend.path || (backend.path == PathKind::tiled && backend.schedule == Schedule::fused)) continue;
    std::set<std::string_view> untried(kNames<Activation>.begin(), kNames<Activation>.end());
    untried.insert(kNames<Loss>.begin() + 1, kNames<Loss>.end());
    untried.insert(kNames<Optimizer>.begin(), kNames<Optimizer>.end());
    untried.erase(name_of(Optimizer::lbfgs));  // It runs on the kernels of SGD.
    untried.erase(name_of(Optimizer::lm));     // It has a Jacobian of its own, and runs on no path.
    for (const Case& c : cases()) {
      // The small cases must be enough, and are quick to make.
      if (c.batch != Case{}.batch || std::ranges::max(c.widths) > 2 * kTile) continue;
      const Problem problem(sized_for(backend, c));
      if (!backend.takes(problem.spec, kH100)) continue;
      untried.erase(name_of(c.loss.kind));
      untried.erase(name_of(c.optimizer));
      for (const Kernel& kernel : problem.spec.network.training(problem.training).kernels) {
        const auto* dense = std::get_if<op::Dense>(&kernel.operation);
        if (dense != nullptr && dense->activation.is_activation() && !dense->activation.user)
          untried.erase(name_of(static_cast<Activation>(dense->activation.kind)));
      }
    }
    EXPECT_THAT(untried, testing::IsEmpty()) << backend.name;
  }
}

}  // namespace
}  // namespace sprintnn::test
