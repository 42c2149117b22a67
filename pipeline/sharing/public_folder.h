#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "pipeline/publish.h"
#include "pipeline/sharing/concealer.h"
#include "pipeline/upkeep/agenda.h"

namespace lockstep::pipeline {

// What the root does besides the usual when an output folder is public. The folder is bound to one key and
// one policy file by the mark `.policy`, so nothing that another policy stored can come to lie in it.
//
// Runs are found again by their true names and places. So a job reveals those of the held runs, makes its
// agenda as any other does, and conceals them once more.
class PublicFolder {
 public:
  [[nodiscard]] static bool is_one(const std::filesystem::path& path);
  [[noreturn]] static void refuse_internal_input(const std::filesystem::path& path);

  // Throws UsageError if a folder that is not yet public has files, which would be published with it.
  static void refuse_other_files(const std::filesystem::path& path);

  // Of a folder that the caller has locked, unless it `only_looks`. Throws Error if it is another policy's.
  PublicFolder(std::filesystem::path path, Concealer& concealer, bool only_looks = false);

  void reveal(Holdings& held) const;
  // Before the agenda is made of them.
  void conceal(std::span<Manifest> found, std::span<const SourceFile> files);
  void conceal(Agenda& agenda);

  // Conceals the places of the runs, and publishes them unless the scan finds a leak. Returns its report.
  std::string publish(const storage::OutputFolder& folder, Edition& edition, const Work& work);
  // Deletes the shards of runs that were never published, which may hold what stopped the job.
  void withdraw() const;

 private:
  void refuse_other_policies() const;
  void read_journal();
  void clear_journal() const;

  std::filesystem::path path_;
  Concealer& concealer_;
  anonymize::Redactor& redactor_;
  size_t entries_on_disk_ = 0;
};

}  // namespace lockstep::pipeline
