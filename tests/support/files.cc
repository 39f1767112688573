#include "tests/support/files.h"

#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace batchloop {

namespace fs = std::filesystem;

std::string SourcePath(const std::string& relative) { return BATCHLOOP_SOURCE_DIR "/" + relative; }

std::string OutsideDataPath(const std::string& relative) {
  const char* chosen = std::getenv("BATCHLOOP_DATA");
  return (chosen != nullptr ? chosen : SourcePath("../shared")) + "/" + relative;
}

bool HasOutsideData(const std::string& relative) {
  const bool found = Exists(OutsideDataPath(relative));
  if (!found && Exists(OutsideDataPath("")) && std::getenv("BATCHLOOP_REQUIRE_TOOLS") != nullptr)
    ADD_FAILURE() << "there is no " << OutsideDataPath(relative);
  return found;
}

bool Exists(const std::string& path) { return fs::exists(path); }

std::string ReadWholeFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

TempDir::TempDir() : path_(fs::temp_directory_path() / "batchloop-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, const std::string& content) const {
  const fs::path file = *this / name;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

std::vector<Row> ParseCsv(const std::string& text) {
  std::vector<std::string> header;
  std::vector<Row> rows;
  for (const auto line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
    const std::vector<std::string> cells = absl::StrSplit(line, ',');
    if (header.empty()) {
      header = cells;
      continue;
    }
    if (cells.size() != header.size()) throw std::runtime_error("ragged row " + std::string(line));
    rows.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) rows.back().cells[header[i]] = cells[i];
  }
  return rows;
}

std::vector<double> Column(const std::vector<Row>& rows, const std::string& column) {
  std::vector<double> values;
  values.reserve(rows.size());
  for (const Row& row : rows) values.push_back(row[column]);
  return values;
}

double JsonNumber(const std::string& json, const std::string& key) {
  return nlohmann::json::parse(json).at(key);
}

}  // namespace batchloop
