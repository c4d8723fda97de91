#include "core/option_names.hpp"

#include <algorithm>
#include <array>
#include <atomic>

namespace sprintnn {
namespace {

constexpr auto kFieldsOfFlags =
    std::to_array<Renaming>({{"--activation", ".activation"},
                             {"--batch", ".batch"},
                             {"--bins", ".bins"},
                             {"--categorical", ".categorical"},
                             {"--checkpoint", ".checkpoint"},
                             {"--class-weight", ".class_weights"},
                             {"--dates dmy", ".day_first = true"},
                             {"--dates mdy", ".day_first = false"},
                             {"--dates", ".day_first"},
                             {"--decimal comma", ".decimal_comma = true"},
                             {"--decimal point", ".decimal_comma = false"},
                             {"--decimal", ".decimal_comma"},
                             {"--derivatives", ".derivatives"},
                             {"--device cpu", ".device = \"cpu\""},
                             {"--device", ".device"},
                             {"--drop", ".drop"},
                             {"--dropout", ".dropout"},
                             {"--effort", ".effort"},
                             {"--encoding", ".encoding"},
                             {"--epochs", ".epochs"},
                             {"--epsilon", ".epsilon"},
                             {"--gaps error", ".refuse_gaps = true"},
                             {"--gaps fill", ".refuse_gaps = false"},
                             {"--header no", ".header = false"},
                             {"--header yes", ".header = true"},
                             {"--header", ".header"},
                             {"--hidden 256,256", ".hidden = {256, 256}"},
                             {"--hidden", ".hidden"},
                             {"--init", "fine_tune"},
                             {"--input-dropout", ".input_dropout"},
                             {"--iterations", ".iterations"},
                             {"--keep", ".keep"},
                             {"--label-smoothing", ".label_smoothing"},
                             {"--labels", ".labels"},
                             {"--layer-norm", ".layer_norm"},
                             {"--loss cross-entropy", ".loss = cross_entropy"},
                             {"--loss huber", ".loss = huber"},
                             {"--loss poisson", ".loss = poisson"},
                             {"--loss squared", ".loss = squared"},
                             {"--loss tweedie", ".loss = tweedie"},
                             {"--loss", ".loss"},
                             {"--lr", ".learning_rate"},
                             {"--lr-power", ".rate_power"},
                             {"--lr-schedule invscaling", ".rate_schedule = invscaling"},
                             {"--lr-schedule", ".rate_schedule"},
                             {"--max-evaluations", ".max_evaluations"},
                             {"--members", ".members"},
                             {"--metric auc", ".metric = auc"},
                             {"--metric", ".metric"},
                             {"--missing", ".missing"},
                             {"--momentum", ".momentum"},
                             {"--network", ".network"},
                             {"--optimizer lbfgs", ".optimizer = lbfgs"},
                             {"--optimizer", ".optimizer"},
                             {"--patience", ".patience"},
                             {"--periodic", ".periodic"},
                             {"--precision fp32", ".precision = fp32"},
                             {"--precision", ".precision"},
                             {"--residual", ".residual"},
                             {"--resume", ".resume"},
                             {"--scaling", ".scaling"},
                             {"--second-decay", ".second_decay"},
                             {"--separator", ".separator"},
                             {"--shift", ".shift"},
                             {"--sigma", ".sigma"},
                             {"--size", ".size"},
                             {"--split-by-group", ".split_by_group"},
                             {"--split-by-time", ".split_by_time"},
                             {"--steps", ".steps"},
                             {"--target", ".target"},
                             {"--target-transform", ".target_transform"},
                             {"--task classify", ".task = classify"},
                             {"--task regress", ".task = regress"},
                             {"--task", ".task"},
                             {"--time", ".seconds"},
                             {"--tolerance", ".tolerance"},
                             {"--trials", ".trials"},
                             {"--valid", ".read_validation"},
                             {"--validation 0", ".validation = 0"},
                             {"--validation", ".validation"},
                             {"--weight", ".weight"},
                             {"--weight-decay", ".weight_decay"}});

std::atomic<bool> keeps_flags = false;

bool starts_with_words(std::string_view text, std::string_view words) {
  return text.starts_with(words) &&
         (text.size() == words.size() ||
          std::string_view(" ,;:.)").find(text[words.size()]) != std::string_view::npos);
}

}  // namespace

std::string renamed(std::string_view message, std::span<const Renaming> renamings) {
  std::string result;
  while (!message.empty()) {
    const auto found = std::ranges::find_if(
        renamings, [&](const Renaming& renaming) { return starts_with_words(message, renaming.phrase); });
    if (found != renamings.end()) {
      result += found->replacement;
      message.remove_prefix(found->phrase.size());
    }
    const std::size_t closing_quote = message.starts_with('\'') ? message.find('\'', 1) : 0;
    const std::size_t gap = message.find_first_of(" (", closing_quote);
    const std::string_view word = gap == std::string_view::npos ? message : message.substr(0, gap + 1);
    result += word;
    message.remove_prefix(word.size());
  }
  return result;
}

std::string for_caller(std::string message) {
  return keeps_flags ? std::move(message) : renamed(message, kFieldsOfFlags);
}

void keep_flags_in_messages() { keeps_flags = true; }

}  // namespace sprintnn
