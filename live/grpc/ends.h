#pragma once

#include "live/grpc/transport.h"

// Transport's two functions.
namespace lockstep::live {

std::unique_ptr<Listener> make_listener(const ListenerSettings& settings, Sink& sink);
std::unique_ptr<Sink> make_link(const LinkSettings& settings);

}  // namespace lockstep::live
