#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#include "cli/command.hpp"
#include "cli/interruption.hpp"
#include "cli/launcher.hpp"
#include "core/option_names.hpp"

namespace {

/// Memory can also run out where no exception may pass, as when a JSON value is destroyed.
[[noreturn]] void report_and_exit() {
  try {
    if (const std::exception_ptr thrown = std::current_exception()) std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    // This must not allocate.
    std::fprintf(stderr, "sprintnn: %s\n", error.what());
    std::_Exit(1);
  }
  std::abort();
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): if even the report fails, `report_and_exit` takes over.
int main(int count, char** arguments) {
  namespace cli = sprintnn::cli;
  std::set_terminate(report_and_exit);
  sprintnn::keep_flags_in_messages();
  // A write beyond `ulimit -f` then fails like any other, and its temporary file is removed.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const cli::Command program{
        .name = "sprintnn",
        .summary = "Trains and runs small neural networks, fast, on CPUs and NVIDIA GPUs.",
        .examples =
            "  sprintnn train flowers.csv --target species -o model.safetensors\n"
            "  sprintnn predict model.safetensors new.csv\n"
            "  sprintnn train --help",
        .subcommands = {cli::train_command(), cli::search_command(), cli::predict_command(),
                        cli::eval_command(), cli::field_command(), cli::render_command(), cli::pde_command(),
                        cli::inspect_command(), cli::plan_command(), cli::divergence_command(),
                        cli::matmul_command(), cli::invert_command(), cli::convert_command(),
                        cli::digits_command(), cli::devices_command(), cli::bench_command()}};
    const int status = cli::parse_and_run(program, count, arguments);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      sprintnn::fail<sprintnn::FileError>("cannot write the results: {}", std::strerror(errno));
    cli::leave_ranks();
    cli::pass_on_interruption();
    return status;
  } catch (const std::exception& error) {
    return cli::fail_job(error.what(), 1);
  }
}
