#pragma once

namespace batchloop {

// Has gRPC's errors written to the server's log, in its form. Call it once, before gRPC starts.
void DivertGrpcLog();

}  // namespace batchloop
