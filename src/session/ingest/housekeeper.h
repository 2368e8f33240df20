#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "session/state.h"

namespace silt {

/// Compacts and checkpoints on a thread of its own, so that no commit of an ingest waits for that.
class Housekeeper {
 public:
  Housekeeper(Session::State& session, std::function<void(const std::string&)> warn);
  /// Interrupts the session if it is at work.
  ~Housekeeper();

  void Compact(const TableName& table);
  /// Checkpoints `committed` if that is due. Where commits come so fast that checkpoints would take
  /// more than a twentieth of the time, it skips some.
  void AfterCommit(const SnapshotPtr& committed);
  /// Waits until it has nothing to do, or until `gives_up`.
  void Finish(const std::function<bool()>& gives_up);

 private:
  using Stopwatch = std::chrono::steady_clock;

  bool HasCheckpointToWrite() const;
  void Checkpoint(const Snapshot& snapshot);
  void Work(const std::stop_token& stop);

  Session::State& session_;
  std::function<void(const std::string&)> warn_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, TableName> to_compact_;
  SnapshotPtr to_checkpoint_;
  Stopwatch::time_point next_checkpoint_;
  bool is_finishing_ = false;
  bool is_busy_ = false;
  std::jthread thread_;
};

}  // namespace silt
