#include <nlohmann/json.hpp>

#include "cli/common.hpp"

namespace sprintnn::cli {
namespace {

void run(const OutputStyle& style) {
  Json devices = Json::array();
  for (const DeviceInfo& device : list_devices()) {
    devices.push_back(
        {{"name", device.name}, {"description", device.description}, {"usable", device.usable}});
    if (!style.json)
      print_out("{:<11}{}{}\n", device.name, device.usable ? "" : "not available: ", device.description);
  }
  if (style.json) print_json({{"devices", devices}});
}

}  // namespace

Command devices_command() {
  const auto style = std::make_shared<OutputStyle>();
  Command command{.name = "devices", .summary = "List the devices that --device can name", .run = [style] {
                    run(*style);
                  }};
  add_style_flags(command, *style);
  return command;
}

}  // namespace sprintnn::cli
