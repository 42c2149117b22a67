#include "live/counters/vitals.h"

namespace lockstep::live {

struct Vitals::Histories {};

Vitals::Vitals() : histories_(std::make_unique<Histories>()) {}
Vitals::~Vitals() = default;

void Vitals::add(TraceRank, Nanos, const Sample&, Nanos) {}
void Vitals::explain(Finding&, Nanos) const {}
double Vitals::starved_share(TraceRank, Nanos) const { return 0; }
bool Vitals::is_writing(TraceRank, Nanos) const { return false; }
std::vector<Finding> Vitals::find_slow_links(const Roster&, Nanos) const { return {}; }

}  // namespace lockstep::live
