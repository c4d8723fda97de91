#include "formats/html/html.hpp"

#include <fmt/format.h>

namespace sprintnn::report {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1000px; margin: 2em auto; padding: 0 1em; }
h2 { margin: 1.6em 0 0.3em; }
p { margin: 0.3em 0; }
table { border-collapse: collapse; margin: 0.8em 0; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1.2em 0.2em 0; text-align: left; border-bottom: 1px solid #8884; }
svg { width: 100%; height: auto; font-size: 12px; fill: currentColor; }
summary { cursor: pointer; }
.key { display: inline-block; margin-right: 1em; font-size: 13px; white-space: nowrap; }
.key i { display: inline-block; width: 0.8em; height: 0.8em; margin-right: 0.3em; }
.pictures { display: flex; flex-wrap: wrap; gap: 1em; margin: 1em 0; }
figure { flex: 1 1 16em; margin: 0; }
img { width: 100%; }
)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view three = bytes.substr(first, 3);
    unsigned bits = 0;
    for (std::size_t i = 0; i < 3; ++i)
      bits = 256 * bits + (i < three.size() ? static_cast<unsigned char>(three[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i)
      text += i <= three.size() ? kDigits[(bits >> (18 - 6 * i)) % 64] : '=';
  }
  return text;
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#{};", int{c});
    }
  }
  return escaped;
}

std::string html_table(const TextTable& rows) {
  std::string html = "<table>\n";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escape(cell));
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

std::string html_paragraphs(const std::vector<std::string>& paragraphs, std::string_view ending) {
  std::string html;
  for (const std::string& paragraph : paragraphs)
    html += fmt::format("<p>{}{}</p>\n", escape(paragraph), ending);
  return html;
}

std::string html_picture(std::string_view png, std::string_view caption) {
  return fmt::format(
      "<figure><img src=\"data:image/png;base64,{0}\" alt=\"{1}\"><figcaption>{1}</figcaption></figure>\n",
      base64(png), escape(caption));
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" "
      "content=\"width=device-width\">\n<title>{0}</title>\n<style>{1}</style>\n<h1>{0}</h1>\n{2}</html>\n",
      escape(title), kStyle, body);
}

}  // namespace sprintnn::report
