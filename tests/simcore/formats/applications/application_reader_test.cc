#include "simcore/formats/applications/application_reader.h"

#include "simcore/formats/applications/argument_binding.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

class ApplicationReader : public ::testing::Test {
 protected:
  ReadApplication ReadTask(const std::string& task) {
    const JsonDocument document({"app.json", R"({"phases": [{"tasks": [)" + task + "]}]}"},
                                findings_);
    return ReadApplicationModel(document.root(), formulas_);
  }

  absl::Status Bind(Job job, const std::vector<std::string>& runtime_arguments = {}) {
    const ReadApplication model =
        ReadTask(R"({"type": "idle", "pattern": "uniform", "delay": "size / num_nodes"})");
    Must(findings_.status());
    const auto fault = ArgumentBinder(runtime_arguments, false).Bind(model, formulas_, job);
    return fault ? fault->status : absl::OkStatus();
  }

  Findings findings_;
  FormulaCache formulas_{Limits{}};
};

TEST_F(ApplicationReader, NamesThePlaceOfAFault) {
  ReadTask(R"({"type": "cpu"})");
  EXPECT_BAD_INPUT(findings_.status(),
                   R"(app.json: phases[0].tasks[0]: expected "flops", "bytes" or both)");
}

TEST_F(ApplicationReader, AVariableNeedsAnArgumentOfTheJobOrOfTheScheduler) {
  Job job;
  EXPECT_BAD_INPUT(Bind(job), R"(unknown variable "size")");
  EXPECT_OK(Bind(job, {"size"}));
  job.request.arguments.emplace_back("size", 8);
  EXPECT_OK(Bind(job));
}

TEST_F(ApplicationReader, AnArgumentThatIsAFormulaCannotUseItself) {
  Job job;
  job.request.text_arguments = {{"size", "2 * num_nodes"}};
  EXPECT_OK(Bind(job));
  job.request.text_arguments = {{"size", "2 * size"}};
  EXPECT_BAD_INPUT(Bind(job), "a formula over numeric arguments");
}

}  // namespace
}  // namespace batchloop
