#include "log/history.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/resources.h"
#include "base/time.h"
#include "log/commit_file.h"

namespace silt {
namespace {

constexpr int64_t kUsualCommitBytes = 1000;

/// The commits of the log up to its latest snapshot, whose times are read only where needed.
class Timeline {
 public:
  explicit Timeline(DeltaLog& log) : folder_(log.folder()) {
    const SnapshotPtr latest = log.Latest();
    const LogListing listing = folder_.List();
    timestamped_from_ = FirstTimestampedVersion(latest->table());
    earliest_ = listing.EarliestVersion().value_or(latest->version());
    commits_ = FileTimes(listing);
    std::erase_if(commits_,
                  [&](const CommitTime& commit) { return commit.version > latest->version(); });
  }

  /// With their file times.
  const std::vector<CommitTime>& commits() const { return commits_; }
  Version earliest() const { return earliest_; }

  bool IsTimestamped(const CommitTime& commit) const {
    return timestamped_from_ && commit.version >= *timestamped_from_;
  }

  HistoryEntry Read(const CommitTime& commit) const {
    HistoryEntry entry{commit, ReadCommitInfo(folder_, commit.version)};
    if (IsTimestamped(commit))
      entry.time_ms = InCommitTimestamp(folder_, commit.version, entry.info);
    return entry;
  }

  int64_t TimeMs(const CommitTime& commit) const {
    return IsTimestamped(commit) ? Read(commit).time_ms : commit.time_ms;
  }

  int ThreadsFor(size_t commits) const {
    return folder_.ReadThreads(static_cast<int64_t>(commits) * kUsualCommitBytes);
  }

 private:
  const LogFolder& folder_;
  std::optional<Version> timestamped_from_;
  Version earliest_ = 0;
  std::vector<CommitTime> commits_;
};

}  // namespace

std::vector<CommitTime> FileTimes(const LogListing& listing) {
  std::vector<CommitTime> times;
  times.reserve(listing.commits.size());
  for (const auto& [version, file] : listing.commits) {
    times.push_back({version, times.empty()
                                  ? file.modified_ms
                                  : std::max(file.modified_ms, times.back().time_ms + 1)});
  }
  return times;
}

std::optional<Version> FirstTimestampedVersion(const TableDefinition& latest) {
  if (!latest.properties.in_commit_timestamps) return std::nullopt;
  const auto since = latest.metadata.configuration.find(kTimestampsSinceVersionKey);
  if (since == latest.metadata.configuration.end()) return 0;
  return ParseNumber<Version>(since->second).value_or(0);
}

int64_t InCommitTimestamp(const LogFolder& folder, Version version, const CommitInfo& info) {
  if (!info.in_commit_timestamp_ms) {
    throw folder.Damaged(version, Format("the log file '{}' lacks its inCommitTimestamp",
                                         folder.CommitPath(version)));
  }
  return *info.in_commit_timestamp_ms;
}

std::vector<CommitTime> CommitTimes(DeltaLog& log) {
  const Timeline timeline(log);
  std::vector<CommitTime> times = timeline.commits();
  const auto timestamped = std::ranges::count_if(
      times, [&](const CommitTime& commit) { return timeline.IsTimestamped(commit); });
  ParallelFor(timestamped, timeline.ThreadsFor(timestamped), [&](size_t i) {
    CommitTime& commit = times[times.size() - 1 - i];
    commit.time_ms = timeline.TimeMs(commit);
  });
  return times;
}

std::vector<HistoryEntry> ReadHistory(DeltaLog& log, std::optional<int64_t> limit,
                                      std::optional<Version> last) {
  const Timeline timeline(log);
  const std::vector<CommitTime>& commits = timeline.commits();
  const int64_t all = std::ranges::count_if(
      commits, [&](const CommitTime& commit) { return !last || commit.version <= *last; });
  std::vector<HistoryEntry> history(std::clamp<int64_t>(limit.value_or(all), 0, all));
  ParallelFor(history.size(), timeline.ThreadsFor(history.size()),
              [&](size_t i) { history[i] = timeline.Read(commits[all - 1 - i]); });
  return history;
}

Version EarliestVersion(DeltaLog& log) {
  const std::optional<Version> earliest = log.folder().List().EarliestVersion();
  return earliest ? *earliest : log.Latest()->version();
}

Version VersionAt(DeltaLog& log, int64_t time_ms) {
  const Timeline timeline(log);
  const auto refuse = [&](std::string cause, std::string remedy) {
    return Error(ErrorKind::kNoSuchVersion,
                 {.table = log.location(), .cause = std::move(cause), .remedy = std::move(remedy)});
  };
  const std::vector<CommitTime>& commits = timeline.commits();
  auto first = std::ranges::lower_bound(commits, timeline.earliest(), {}, &CommitTime::version);
  auto last = commits.end();
  if (first == last)
    throw refuse("the log holds no commit to tell the time by", "Use VERSION AS OF");
  // The two kinds of time need not agree once the table has been copied, so only one is searched.
  const auto timestamped = std::partition_point(
      first, last, [&](const CommitTime& commit) { return !timeline.IsTimestamped(commit); });
  if (timestamped != first && timestamped != last) {
    (timeline.TimeMs(*timestamped) <= time_ms ? first : last) = timestamped;
  }
  const auto after = std::partition_point(
      first, last, [&](const CommitTime& commit) { return timeline.TimeMs(commit) <= time_ms; });
  if (after == first) {
    throw refuse(Format("{} is before the earliest version", FormatTimeMs(time_ms)),
                 Format("Choose a time from {} on, when version {} was committed",
                        FormatTimeMs(timeline.TimeMs(*first)), first->version));
  }
  const CommitTime& found = *std::prev(after);
  if (after == commits.end() && time_ms > log.runtime().clock->NowMs() &&
      time_ms > timeline.TimeMs(found)) {
    throw refuse(Format("{} is in the future", FormatTimeMs(time_ms)),
                 Format("The latest version, {}, was committed at {}", found.version,
                        FormatTimeMs(timeline.TimeMs(found))));
  }
  // The time of a missing commit is unknown, so it may be the answer.
  if (after != commits.end() && after->version != found.version + 1)
    log.ReadCommit(found.version + 1);
  return found.version;
}

}  // namespace silt
