#pragma once

#include <memory>

#include "live/alert.h"
#include "live/collector/settings.h"
#include "live/report.h"

namespace lockstep::live {

// Follows any number of jobs, judges them on threads of its own, and stores each as a run in FOLDER/runs.
class Collector final : public Sink {
 public:
  // Makes the folder. Throws Error if it cannot, or if another collector has it. `alerts` must outlive this.
  Collector(const CollectorSettings& settings, AlertSink& alerts);
  // Stores all that it has received.
  ~Collector() override;

  std::vector<Receipt> take(Batch batch) override;

 private:
  class Workings;
  std::unique_ptr<Workings> workings_;
};

}  // namespace lockstep::live
