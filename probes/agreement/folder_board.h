#pragma once

#include <string>

#include "probes/agreement/board.h"

namespace lockstep::probes::agreement {

// A board in a folder that all members share. Seats and registers are symbolic links, whose targets are their
// contents: making one is atomic, and fails if the name is taken, on NFS and Lustre too.
class FolderBoard final : public Board {
 public:
  // `name` becomes a folder within `parent`, which is made too if its own parent exists.
  FolderBoard(std::string parent, const std::string& name, int member)
      : parent_(std::move(parent)), folder_(parent_ + "/" + name), member_(member) {}

  [[nodiscard]] const std::string& folder() const { return folder_; }

  bool take_seat() override;
  bool leader_is_seated() override;
  void offer(Epoch epoch, const Plan& plan) override;
  std::optional<Register> close(Epoch epoch) override;
  void erase(Epoch epoch) override;
  void post(const Letter& letter) override;
  std::optional<Letter> letter_from(int member) override;

 private:
  std::string parent_;
  std::string folder_;
  int member_;
};

}  // namespace lockstep::probes::agreement
