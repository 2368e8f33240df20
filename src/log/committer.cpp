#include "log/committer.h"

#include "log/log_folder.h"

namespace silt {
namespace {

class PutIfAbsent final : public Committer {
 public:
  bool Publish(const LogFolder& folder, Version version, std::string_view text,
               const std::function<void()>& confirm) override {
    return folder.storage().PutIfConfirmed(folder.CommitPath(version), text, confirm,
                                           Durability::kSynced);
  }
  bool has_tail() const override { return false; }
  std::map<Version, FileInfo> Tail(const LogFolder& /*folder*/) override { return {}; }
};

}  // namespace

std::shared_ptr<Committer> FolderCommitter() { return std::make_shared<PutIfAbsent>(); }

}  // namespace silt
