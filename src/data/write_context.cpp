#include "data/write_context.h"

#include <utility>

#include "data/lineage.h"

namespace silt {

WrittenFiles::WrittenFiles(std::shared_ptr<Storage> storage, std::string location)
    : storage_(std::move(storage)), location_(std::move(location)) {}

WrittenFiles::~WrittenFiles() {
  try {
    if (!paths_.empty() && owner_ == getpid()) storage_->Delete(location_, paths_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): VACUUM takes the orphans.
  }
}

void WrittenFiles::Track(std::string path) {
  const std::scoped_lock lock(mutex_);
  paths_.push_back(std::move(path));
}

std::vector<std::string> WrittenFiles::Paths() {
  const std::scoped_lock lock(mutex_);
  return paths_;
}

void WrittenFiles::DeleteAllBut(const std::set<std::string>& used) {
  WrittenFiles unused(storage_, location_);
  const std::scoped_lock lock(mutex_);
  for (std::string& path : std::exchange(paths_, {})) {
    (used.contains(path) ? paths_ : unused.paths_).push_back(std::move(path));
  }
}

void WrittenFiles::Keep() {
  const std::scoped_lock lock(mutex_);
  paths_.clear();
}

int64_t WriteContext::OriginOf(const std::string& source, bool is_updated) const {
  return lineage ? lineage->AddSources({source}, is_updated) : Lineage::kNone;
}

}  // namespace silt
