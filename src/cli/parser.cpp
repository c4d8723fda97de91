#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "cli/launcher.hpp"
#include "cli/terminal.hpp"

namespace sprintnn::cli {
namespace {

constexpr int kUsageStatus = 2;

void add_flag(CLI::App& app, const Flag& flag) {
  const auto set_all = [&flag](const std::vector<std::string>& values) {
    try {
      for (const std::string& value : values) flag.set(value);
    } catch (const OptionError& error) {
      throw CLI::ValidationError(flag.names, error.what());
    }
    return true;
  };
  CLI::Option* const option =
      flag.value.empty()
          ? app.add_flag_callback(
                flag.names, [set_all] { set_all({""}); }, flag.help)
          : app.add_option(flag.names, CLI::callback_t(set_all), flag.help)->required(flag.required);
  if (!flag.value.empty() && flag.names.starts_with('-')) option->type_name(flag.value);
  if (flag.repeats) option->expected(0, -1)->allow_extra_args();
  if (!flag.heading.empty()) option->group(flag.heading);
}

void describe(CLI::App& app, const Command& command, const Command*& chosen) {
  for (const Flag& flag : command.flags) add_flag(app, flag);
  if (!command.examples.empty()) app.footer("Examples:\n" + command.examples);
  if (command.run) app.callback([&] { chosen = &command; });
  app.require_subcommand(0, 1);
  for (const Command& subcommand : command.subcommands) {
    CLI::App& child = *app.add_subcommand(subcommand.name, subcommand.summary);
    child.footer("");
    describe(child, subcommand, chosen);
  }
}

}  // namespace

int parse_and_run(const Command& program, int count, char** arguments) {
  CLI::App app(program.summary, program.name);
  app.set_version_flag("--version", "sprintnn " SPRINTNN_VERSION);
  app.get_formatter()->column_width(34);
  const Command* chosen = nullptr;
  describe(app, program, chosen);
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return fail_job(fmt::format("{}\nRun with --help to see the options.", error.what()), kUsageStatus);
  }
  if (chosen == nullptr) {
    print_err("{}", app.help());
    return kUsageStatus;
  }
  try {
    chosen->run();
  } catch (const OptionError& error) {
    return fail_job(error.what(), kUsageStatus);
  }
  return 0;
}

}  // namespace sprintnn::cli
