#pragma once

#include <span>

#include "pipeline/run_folders.h"

namespace lockstep::pipeline {

// Lists the files by the folder that they lie in, and by their kind. Of those that are of no use, it keeps
// only the ones that a user would miss.
RunFolders file_by_folder(std::span<const SourceFile> files);

}  // namespace lockstep::pipeline
