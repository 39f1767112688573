#pragma once

namespace batchloop {

// Each stands for a unix socket in the private folder. No port is opened.
inline constexpr int kControllerPort = 6817;
inline constexpr int kNodePort = 6818;  // Nothing listens, and a real slurmd must get no message.
inline constexpr int kAccountingPort = 6819;

}  // namespace batchloop
