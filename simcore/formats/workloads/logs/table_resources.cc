#include "simcore/formats/workloads/logs/table_resources.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/sacct_columns.h"
#include "simcore/formats/workloads/logs/sbatch_options.h"

namespace batchloop {

namespace {

using enum Meaning;
using Per = LoggedMemory::Per;

// From such as "cpu=8,mem=62.50G". Slurm's database has "2=64000" for that, in mebibytes.
LoggedMemory MemoryInTres(std::string_view list, JobAccount& record) {
  for (size_t end = 0; end != std::string_view::npos; list.remove_prefix(end + 1)) {
    end = list.find(',');
    const std::string_view item = list.substr(0, end);
    const std::string_view name = item.substr(0, item.find('='));
    if (name == item || (name != "2" && !EqualIgnoringCase(name, "mem"))) continue;
    const std::optional<double> bytes = ReadLoggedBytes(item.substr(name.size() + 1), kMebibyte);
    if (!bytes) record.remarks.emplace_back(kUnreadableMemory);
    return {bytes.value_or(0)};
  }
  return {};
}

LoggedMemory MemoryInCell(const Column& column, Meaning meaning, std::string_view text,
                          const CellReader& reader, JobAccount& record) {
  const std::optional<double> bare = reader.Number(text);
  const double unit = column.unit.value_or(kMebibyte);
  std::optional<LoggedMemory> memory =
      bare ? LoggedMemory{*bare * unit} : ReadRequestedMemory(text, unit);
  if (!memory) {
    record.remarks.push_back(
        fmt::format("in the column {}, {}", Quoted(column.name), kUnreadableMemory));
    return {};
  }
  if (bare > 0 && !column.unit) {
    record.remarks.push_back(fmt::format(
        "a bare number in the column {} is read as MB; for another unit, give such as --columns "
        "{}=NAME:GB",
        Quoted(column.name),
        meaning == kMemory ? "memory"
                           : (meaning == kMemoryPerHost ? "mem_per_node" : "mem_per_cpu")));
  }
  if (meaning != kMemory) memory->per = meaning == kMemoryPerHost ? Per::kHost : Per::kCpu;
  return *memory;
}

}  // namespace

void ReadTableResources(const LogTable& table, const CellReader& reader, bool is_from_slurmdbd,
                        Cells cells, JobAccount& record) {
  const std::string_view allocated = table.Text(kAllocatedTres, cells);
  const std::string_view requested = table.Text(kRequestedTres, cells);
  record.memory = MemoryInTres(allocated, record);
  for (const Meaning meaning : {kMemoryPerHost, kMemoryPerCpu, kMemory}) {
    const Column* column = record.memory ? nullptr : table.Source(meaning, cells);
    if (column == nullptr) continue;
    const std::string_view text = cells[column->place];
    uint64_t number = 0;
    record.memory =
        is_from_slurmdbd && !column->unit && absl::SimpleAtoi({text.data(), text.size()}, &number)
            ? DecodeSlurmMemory(number)
            : MemoryInCell(*column, meaning, text, reader, record);
  }
  if (!record.memory) record.memory = MemoryInTres(requested, record);

  record.gpu_type = FieldText(table.Text(kGpuType, cells));
  const std::string_view requested_gres = table.Text(kRequestedGres, cells);
  // A job that has asked for any GPU may have been given one of a type, which is no request.
  const bool has_request = !requested.empty() || !requested_gres.empty();
  for (const std::string_view list :
       {has_request ? requested : allocated,
        has_request ? requested_gres : table.Text(kAllocatedGres, cells)}) {
    if (record.gpu_type.empty()) record.gpu_type = GpuTypeIn(list);
  }

  const std::string_view exclusive = table.Text(kExclusive, cells);
  if (!exclusive.empty() &&
      !absl::SimpleAtob({exclusive.data(), exclusive.size()}, &record.exclusive)) {
    record.exclusive = EqualIgnoringCase(exclusive, "node");  // as Slurm writes it
    if (!record.exclusive)
      record.remarks.push_back(
          fmt::format("{} under \"exclusive\" counts as false", Quoted(exclusive)));
  }
}

}  // namespace batchloop
