#pragma once

#include <map>
#include <string>
#include <vector>

namespace batchloop {

// Paths under the root of the repository, and under the folder of other people's data.
std::string SourcePath(const std::string& relative);
std::string OutsideDataPath(const std::string& relative);
// Whether a test can read that path of other people's data; if not, it skips. Under
// BATCHLOOP_REQUIRE_TOOLS, a folder of such data that lacks the path fails the test.
bool HasOutsideData(const std::string& relative);

bool Exists(const std::string& path);
std::string ReadWholeFile(const std::string& path);
std::vector<std::string> NamesIn(const std::string& folder);

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& content) const;

 private:
  std::string path_;
};

// A row of a CSV file whose cells hold no commas.
struct Row {
  std::map<std::string, std::string> cells;

  const std::string& Text(const std::string& column) const { return cells.at(column); }
  double operator[](const std::string& column) const { return std::stod(Text(column)); }
};

std::vector<Row> ParseCsv(const std::string& text);
std::vector<double> Column(const std::vector<Row>& rows, const std::string& column);
// A top-level number of a JSON object.
double JsonNumber(const std::string& json, const std::string& key);

}  // namespace batchloop
