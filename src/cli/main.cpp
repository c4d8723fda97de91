#include <cstdio>
#include <new>

#include "cli/command.hpp"

int main(int count, char** arguments) {
  namespace cli = sprintnn::cli;
  try {
    const cli::Command program{
        .name = "sprintnn",
        .summary = "Trains and runs small neural networks, fast, on CPUs and NVIDIA GPUs.",
        .examples =
            "  sprintnn train flowers.csv --target species -o model.safetensors\n"
            "  sprintnn predict model.safetensors new.csv\n"
            "  sprintnn train --help",
        .subcommands = {cli::train_command(), cli::search_command(), cli::predict_command(),
                        cli::eval_command(), cli::inspect_command(), cli::plan_command(),
                        cli::divergence_command(), cli::matmul_command(), cli::invert_command(),
                        cli::digits_command(), cli::devices_command(), cli::bench_command()}};
    const int status = cli::parse_and_run(program, count, arguments);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::perror("sprintnn: cannot write the results");
  } catch (const std::bad_alloc&) {
    std::fputs("sprintnn: out of memory; use a smaller network or batch, or fewer rows\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sprintnn: %s\n", error.what());
  }
  return 1;
}
