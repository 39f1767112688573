#pragma once

#include <cstddef>

namespace batchloop {

void AskForHugePages(void* memory, size_t bytes);

// For a vector or a string that grows with the log. Faulting in small pages would take a tenth of a
// long run.
template <typename Table>
void ReserveTable(Table& table, size_t rows) {
  table.reserve(rows);
  AskForHugePages(table.data(), rows * sizeof(typename Table::value_type));
}

}  // namespace batchloop
