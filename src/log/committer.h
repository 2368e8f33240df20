#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "storage/storage.h"

namespace silt {

class LogFolder;

/// Decides which writer gets each version of a table. It lies below txn/, since readers need its
/// tail too. Thread-safe.
class Committer {
 public:
  virtual ~Committer() = default;

  /// Makes `text` the commit `version`, atomically and durably. False if that version is taken,
  /// which after a retry may be this call's own doing. Throws UnknownOutcome if it cannot tell.
  /// `confirm` is as for Storage::PutIfConfirmed.
  [[nodiscard]] virtual bool Publish(const LogFolder& folder, Version version,
                                     std::string_view text,
                                     const std::function<void()>& confirm) = 0;

  /// Whether a commit can exist before the log's folder has it under its version's name.
  virtual bool has_tail() const = 0;
  /// Those commits, and the files that hold them meanwhile.
  virtual std::map<Version, FileInfo> Tail(const LogFolder& folder) = 0;
};

/// The committer of most tables: whoever creates the version's file has won.
std::shared_ptr<Committer> FolderCommitter();

}  // namespace silt
