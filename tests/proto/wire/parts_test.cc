#include "proto/wire/parts.h"

#include "tests/support/declared_values.h"
#include "tests/support/matchers.h"

namespace batchloop {
namespace {

TEST(WireJobs, EveryFieldSurvives) {
  v1::JobRequest message;
  ToWire(WithEveryFieldAndResourceChanged(), message);
  EXPECT_EQ(FromWire(message), WithEveryFieldAndResourceChanged());
  // So the protocol has no field that the model lacks.
  std::vector<const google::protobuf::FieldDescriptor*> set_fields;
  v1::JobRequest::GetReflection()->ListFields(message, &set_fields);
  EXPECT_EQ(std::ssize(set_fields), v1::JobRequest::descriptor()->field_count());
}

TEST(WireJobs, AbsentFieldsMeanTheDefaults) {
  v1::JobRequest message;
  message.set_type(v1::JOB_TYPE_RIGID);
  EXPECT_EQ(FromWire(message), JobRequest{});
}

}  // namespace
}  // namespace batchloop
