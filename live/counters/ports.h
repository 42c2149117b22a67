#pragma once

#include <filesystem>
#include <vector>

#include "live/counters/netlink.h"
#include "live/counters/sample.h"

namespace lockstep::live {

// Each of these leaves out the ports that have never sent anything, such as a spare one without a cable.

// The traffic and errors of a namespace's interfaces, from a folder such as /proc/PID/net. All count as up.
std::vector<Port> read_interfaces(const std::filesystem::path& net);
// Adds their state and their shapers' counts, through a NETLINK_ROUTE socket in the same namespace.
void ask_about_interfaces(Netlink& routing, std::vector<Port>& interfaces);

// The host's InfiniBand ports in full, and the names and rates of its other ones. Drivers ask their firmware
// for these, which can take long.
std::vector<Port> read_host_ports(const std::filesystem::path& sys);

}  // namespace lockstep::live
