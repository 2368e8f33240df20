#include "statements/recovery/verify_log.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "log/checksum.h"
#include "log/commit_file.h"
#include "log/file_columns.h"

namespace silt {
namespace {

constexpr Version kCommitsPerBatch = 64;

/// What a checkpoint must repeat of a version. It shares no code with the replay that readers use.
struct State {
  struct File {
    int64_t size_bytes = 0;
    std::string vector_id;
    bool operator==(const File&) const = default;
  };

  Protocol protocol;
  Metadata metadata;
  std::map<std::string, File> files;
  int64_t size_bytes = 0;
  std::map<std::string, int64_t> transactions;
  StringMap domains;

  static File FileOf(const FileAction& file) {
    return {file.size_bytes, file.deletion_vector ? file.deletion_vector->UniqueId() : ""};
  }

  static State Of(const Snapshot& snapshot) {
    State state{.domains = snapshot.domains()};
    state.Apply({.protocol = snapshot.table().protocol,
                 .metadata = snapshot.table().metadata,
                 .adds = snapshot.files().GetAll()});
    for (const auto& [id, batch] : snapshot.transactions()) state.transactions[id] = batch.version;
    return state;
  }

  void Apply(const Actions& actions) {
    if (actions.protocol) protocol = *actions.protocol;
    if (actions.metadata) metadata = *actions.metadata;
    for (const RemoveFile& file : actions.removes) {
      const auto live = files.find(PathKey(file.path));
      if (live == files.end() || live->second.vector_id != FileOf(file).vector_id) continue;
      size_bytes -= live->second.size_bytes;
      files.erase(live);
    }
    for (const AddFile& file : actions.adds) {
      File& live = files[PathKey(file.path)];
      size_bytes += file.size_bytes - live.size_bytes;
      live = FileOf(file);
    }
    for (const SetTransaction& batch : actions.transactions) {
      transactions[batch.app_id] = batch.version;
    }
    for (const DomainMetadata& domain : actions.domains) {
      domains[domain.domain] = domain.configuration;
      if (domain.removed) domains.erase(domain.domain);
    }
  }

  /// Empty if they agree.
  std::string DifferenceFrom(const Protocol& other_protocol, const Metadata& other) const {
    if (protocol != other_protocol) return "the protocol";
    const bool same = metadata.id == other.id && metadata.schema == other.schema &&
                      metadata.partition_columns == other.partition_columns &&
                      metadata.configuration == other.configuration;
    return same ? "" : "the schema or the properties";
  }

  std::string DifferenceFrom(const State& other) const {
    if (files != other.files) return "the table's files";
    if (domains != other.domains) return "the metadata domains";
    if (transactions != other.transactions &&
        !metadata.configuration.contains("delta.setTransactionRetentionDuration")) {
      return "the applications' versions";
    }
    return DifferenceFrom(other.protocol, other.metadata);
  }
};

class LogVerifier {
 public:
  LogVerifier(DeltaLog& log, const Resources& resources)
      : log_(log),
        folder_(log.folder()),
        resources_(resources),
        // Before the listing, so that a checkpoint written meanwhile does not seem to be missing.
        last_checkpoint_(folder_.LastCheckpoint()),
        listing_(folder_.List()) {}

  LogReport Run() {
    const std::optional<Version> newest = listing_.NewestVersion();
    if (!newest) return {};
    // What lies before the first commit is the work of log cleanup, if a checkpoint stands for it.
    const Version first = listing_.commits.empty() ? *newest : listing_.commits.begin()->first;
    for (const CheckpointFiles& checkpoint : listing_.checkpoints) {
      if (checkpoint.version >= first) break;
      state_.reset();
      CheckCheckpoint(checkpoint);
      if (checkpoint.version + 1 != first) state_.reset();
    }
    if (first == 0) state_.emplace();
    if (first > 0 &&
        (listing_.checkpoints.empty() || listing_.checkpoints.back().version + 1 < first)) {
      Report(Format("the log file '{}' is missing, and no checkpoint stands for it",
                    folder_.CommitPath(first - 1)));
    }
    CheckVersions(first, *newest);
    CheckLeftovers(*newest);
    return std::move(report_);
  }

 private:
  void Report(std::optional<std::string> problem) {
    if (problem) report_.problems.push_back(*std::move(problem));
  }

  void CheckVersions(Version first, Version last) {
    std::vector<Version> versions;
    versions.reserve(listing_.commits.size());
    for (const auto& [version, file] : listing_.commits) versions.push_back(version);
    for (const CheckpointFiles& checkpoint : listing_.checkpoints) {
      if (checkpoint.version >= first && !listing_.commits.contains(checkpoint.version)) {
        versions.push_back(checkpoint.version);
      }
    }
    std::ranges::sort(versions);
    versions.erase(std::ranges::unique(versions).begin(), versions.end());
    Version expected = first;
    for (size_t start = 0; start < versions.size() && expected <= last; start += kCommitsPerBatch) {
      resources_.CheckInterrupt();
      std::vector<Fetched> batch(std::min<size_t>(kCommitsPerBatch, versions.size() - start));
      ParallelFor(batch.size(), folder_.ReadThreads(0),
                  [&](size_t i) { batch[i] = Fetch(versions[start + i]); });
      for (const Fetched& fetched : batch) {
        ReportGap(expected, fetched.version - 1);
        CheckVersion(fetched);
        expected = fetched.version + 1;
      }
    }
  }

  void ReportGap(Version first, Version last) {
    constexpr Version kMostNamed = 100;
    if (first <= last) state_.reset();
    for (Version version = first; version <= last && version - first < kMostNamed; ++version) {
      Report(Format("the log file '{}' is missing", folder_.CommitPath(version)));
    }
    if (last - first >= kMostNamed) {
      Report(Format("so are all up to '{}'", folder_.CommitPath(last)));
    }
  }

  struct Fetched {
    Version version = 0;
    std::optional<Actions> commit;
    std::optional<VersionChecksum> checksum;
    std::optional<std::string> commit_problem;
    std::optional<std::string> checksum_problem;
  };

  Fetched Fetch(Version version) const {
    Fetched fetched{.version = version};
    if (!listing_.commits.empty()) {
      fetched.commit_problem = ProblemIn([&] { fetched.commit = log_.ReadCommit(version); });
    }
    if (listing_.checksums.contains(version)) {
      fetched.checksum_problem =
          ProblemIn([&] { fetched.checksum = ReadChecksum(folder_, version); });
    }
    return fetched;
  }

  void CheckVersion(const Fetched& fetched) {
    Report(fetched.commit_problem);
    Report(fetched.checksum_problem);
    if (fetched.commit) ++report_.commits;
    if (!fetched.commit) state_.reset();
    if (state_) state_->Apply(*fetched.commit);
    for (const CheckpointFiles& checkpoint : std::ranges::equal_range(
             listing_.checkpoints, fetched.version, {}, &CheckpointFiles::version)) {
      CheckCheckpoint(checkpoint);
    }
    if (!fetched.checksum || !state_) return;
    ++report_.checksums;
    const VersionChecksum& checksum = *fetched.checksum;
    const TableTotals totals = {std::ssize(state_->files), state_->size_bytes};
    ReportDifference("checksum file", folder_.ChecksumPath(fetched.version),
                     checksum.totals != totals
                         ? "the number or size of the table's files"
                         : state_->DifferenceFrom(checksum.protocol.value_or(state_->protocol),
                                                  checksum.metadata.value_or(state_->metadata)));
  }

  void CheckCheckpoint(const CheckpointFiles& checkpoint) {
    ++report_.checkpoints;
    Report(ProblemIn([&] {
      State state = State::Of(*log_.Rebuild(listing_, &checkpoint, checkpoint.version));
      if (state_) {
        ReportDifference("checkpoint", checkpoint.parts[0].path, state_->DifferenceFrom(state));
      } else {
        state_ = std::move(state);
      }
    }));
  }

  void ReportDifference(std::string_view kind, const std::string& path, const std::string& what) {
    if (what.empty()) return;
    Report(Format("the {} '{}' and the commits disagree on {}", kind, path, what));
  }

  void CheckLeftovers(Version newest) {
    for (const CompactedCommits& compaction : listing_.compactions) {
      const std::string& path = compaction.file.path;
      Report(ProblemIn([&] {
        ParseLogFile(folder_, path, compaction.last, ReadLogFile(folder_, path, compaction.last));
      }));
    }
    bool named =
        std::ranges::count(listing_.checkpoints, last_checkpoint_, &CheckpointFiles::version) > 0;
    for (const auto& [version, file] : listing_.unfinished_checkpoints) {
      if (file.size_bytes > 0) continue;
      Report(Format("the checkpoint '{}' is empty", file.path));
      named = named || version == last_checkpoint_;
    }
    if (last_checkpoint_ && !named && last_checkpoint_ >= listing_.EarliestVersion()) {
      Report(Format("the checkpoint '{}', which {} names, is missing or lacks a part",
                    folder_.VersionPath(*last_checkpoint_, "checkpoint.parquet"),
                    LogFolder::kLastCheckpoint));
    }
    // A checksum is written after its commit, so it shows that the newest commits were lost.
    for (auto entry = listing_.checksums.upper_bound(newest); entry != listing_.checksums.end();
         ++entry) {
      if (folder_.storage().Stat(folder_.CommitPath(entry->first))) continue;
      Report(Format("the log file '{}' is missing, though its checksum file is there",
                    folder_.CommitPath(entry->first)));
    }
  }

  DeltaLog& log_;
  const LogFolder& folder_;
  const Resources& resources_;
  std::optional<Version> last_checkpoint_;
  LogListing listing_;
  /// Empty from a missing or damaged commit up to the next checkpoint.
  std::optional<State> state_;
  LogReport report_;
};

}  // namespace

std::optional<std::string> ProblemIn(const std::function<void()>& check) {
  try {
    check();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged && error.kind() != ErrorKind::kConstraintViolation) {
      throw;
    }
    return error.context().cause;
  }
}

LogReport VerifyLog(DeltaLog& log, const Resources& resources) {
  return LogVerifier(log, resources).Run();
}

}  // namespace silt
