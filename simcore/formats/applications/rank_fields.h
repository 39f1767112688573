#pragma once

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/ranks.h"

namespace batchloop {

// All but its bytes.
ExchangeTask ReadExchangeFields(const JsonValue& task);

RankBehaviour ReadRankBehaviour(const JsonValue& application);

}  // namespace batchloop
