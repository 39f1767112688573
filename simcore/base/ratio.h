#pragma once

namespace batchloop {

// 0 if there is no whole.
inline double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace batchloop
