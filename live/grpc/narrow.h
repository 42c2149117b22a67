#pragma once

#include "live/grpc/transport.h"

namespace lockstep::live {

// Protobuf has no small integers, and a plain cast could turn a wrong number into a right one.
template <class Small>
Small narrow(uint32_t number, const char* what) {
  if (number >> (8 * sizeof(Small)) != 0) throw Refusal(std::string(what) + " is out of range");
  return static_cast<Small>(number);
}

}  // namespace lockstep::live
