#include "session/ingest/ingest.h"

#include <algorithm>
#include <chrono>

#include "base/format.h"
#include "load/loader.h"
#include "session/ingest/bad_records.h"
#include "session/ingest/housekeeper.h"

namespace silt {
namespace {

using Stopwatch = std::chrono::steady_clock;

double MsSince(Stopwatch::time_point start) {
  return std::chrono::duration<double, std::milli>(Stopwatch::now() - start).count();
}

class IngestRun {
 public:
  IngestRun(Session::State& session, const IngestOptions& options, const IngestListener& listener)
      : session_(session),
        options_(options),
        listener_(listener),
        clock_(*session.runtime().clock),
        housekeeper_(session, listener.notify) {
    plan_.keeps_bad_records = options.bad_records.has_value();
    if (options.select) plan_.select.emplace(*options.select);
  }

  void Run() {
    if (!options_.creates) session_.OpenLog(options_.table)->Latest();
    source_ = OpenSource(options_.source, listener_);
    if (options_.creates && !EnsureTable()) return;
    if (options_.bad_records) CreateBadRecordTable(session_, *options_.bad_records);
    do {
      LoadBatch();
    } while (AwaitNextRound());
    housekeeper_.Finish(listener_.stop_requested);
  }

 private:
  void SleepUntil(int64_t time_ms) {
    constexpr int64_t kLongestSleepMs = 50;
    // No longer than the interval, should the clock be set back.
    for (int64_t slept_ms = 0; slept_ms < options_.interval_ms && !listener_.stop_requested();) {
      const int64_t sleep_ms = std::min(time_ms - clock_.NowMs(), kLongestSleepMs);
      if (sleep_ms <= 0) return;
      clock_.SleepMs(sleep_ms);
      slept_ms += sleep_ms;
    }
  }

  /// False if there is to be no next round. After a request to stop there is a last one, which
  /// takes what has come meanwhile.
  bool AwaitNextRound() {
    if (source_->has_ended()) return false;
    if (source_->waits_for_records()) return true;
    if (!source_->is_caught_up()) return !listener_.stop_requested();
    SleepUntil(round_ends_ms_);
    return !round_is_last_;
  }

  Operation Describe(const IngestState& state, StringMap metrics) const {
    return {"STREAMING UPDATE",
            {{"outputMode", "Append"},
             {"queryId", options_.app_id},
             {"epochId", std::to_string(state.batch)}},
            std::move(metrics)};
  }

  void BeginRound() {
    round_ends_ms_ = clock_.NowMs() + options_.interval_ms;
    round_is_last_ = listener_.stop_requested();
  }

  bool TableExists() const {
    Context context(session_.shared_from_this(), std::make_shared<ThreadState>(), {});
    const std::optional<std::string> location = context.names().FindLocation(options_.table);
    return location && session_.LogAt(*location)->FindLatest();
  }

  /// The result refers to all three arguments.
  NextChunk BeginBatch(Context& context, const Schema& table, SourceState& state) {
    expected_ = plan_.ExpectedNames(table);
    NextChunk next =
        source_->Begin({context, table, expected_, options_.batch_bytes, round_ends_ms_}, state);
    plan_.format = source_->format();
    return next;
  }

  /// Empty if the source has no good record yet.
  Schema Sample(Context& context) {
    SourceState state;
    const Schema none;
    const NextChunk next = BeginBatch(context, none, state);
    bool has_records = false;
    while (const ChunkPtr chunk = next()) {
      has_records = has_records || chunk->rows || !RecordsOf(*chunk).empty();
      if (Schema schema = InferTable(context, plan_, *chunk); !schema.empty()) return schema;
    }
    if (!has_records) return {};
    throw Error(ErrorKind::kInvalidInput,
                "no record of the first batch is good enough to make a table from",
                "Check the format, or create the table first");
  }

  /// False if it is told to stop while it waits for a first record.
  bool EnsureTable() {
    CreateTable create{.table = options_.table,
                       .mode = CreateTable::Mode::kIfNotExists,
                       .partition_by = options_.partition_by};
    while (!TableExists()) {
      BeginRound();
      const auto sample = [&](Context& context) {
        for (Field& column : Sample(context))
          create.columns.push_back({.field = {column.name, column.type}});
        return Outcome();
      };
      session_.Run(sample, {});
      if (!create.columns.empty()) return Create(create);
      if (AwaitNextRound()) continue;
      if (listener_.stop_requested()) return false;
      throw Error(ErrorKind::kInvalidInput, "the source has no record to make a table from",
                  "Check the format, or create the table first");
    }
    return true;
  }

  bool Create(const CreateTable& create) {
    try {
      for (const std::string& message : session_.Run(create).messages) listener_.notify(message);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInvalidInput) {
        ErrorContext context = error.context();
        context.remedy = "Create the table first, or rename its columns with --select" +
                         (context.remedy.empty() ? "" : ". " + context.remedy);
        throw Error(error.kind(), context);
      }
      if (error.kind() != ErrorKind::kAlreadyExists || !TableExists()) throw;
    }
    return true;
  }

  void LoadBatch() {
    BeginRound();
    const auto started = Stopwatch::now();
    std::optional<IngestedBatch> batch;
    const Outcome outcome = session_.Run([&](Context& context) { return Attempt(context, batch); },
                                         {.commit = {.checkpoint = false}});
    const int64_t lag_ms = std::max<int64_t>(0, clock_.NowMs() - source_->waiting_since_ms());
    source_->Committed();
    if (!outcome.committed) return;
    for (const std::string& message : outcome.messages) listener_.notify(message);
    housekeeper_.AfterCommit(outcome.committed);
    if (!batch) return;
    if (options_.compacts) {
      housekeeper_.Compact(options_.table);
      if (batch->bad_records > 0) housekeeper_.Compact(*options_.bad_records);
    }
    batch->version = outcome.committed->version();
    batch->lag_ms = lag_ms;
    batch->total_ms = MsSince(started);
    listener_.committed(*batch);
  }

  /// `batch` stays empty if the commit only marks the beginning, or renews positions.
  Outcome Attempt(Context& context, std::optional<IngestedBatch>& batch) {
    batch.reset();
    const OpenTable table = context.names().Open(options_.table);
    Transaction transaction = context.Begin(table);
    const IngestState before = IngestState::Read(transaction, options_.app_id);
    if (last_batch_ && before.batch > *last_batch_ && !std::exchange(has_met_rival_, true)) {
      listener_.notify(
          Format("Warning: another ingest is committing with the id '{}'.", options_.app_id));
    }
    last_batch_ = before.batch;
    plan_.trusts_select = before.batch > 0;
    IngestState state = before;
    const NextChunk next = BeginBatch(context, table.definition().schema(), state.source);
    ChunkPtr first = next();
    // Choosing where to begin makes no batch.
    if (!first && (state.source.positions == before.source.positions || !before.source.has_begun)) {
      if (!state.Stage(transaction, options_.app_id)) return {};
      return context.Commit(transaction, Describe(state, {}));
    }

    Loaded loaded;
    if (first) {
      loaded = LoadChunks(context, transaction, plan_,
                          [&] { return first ? std::exchange(first, nullptr) : next(); });
    }
    if (!loaded.bad.empty()) {
      KeepBadRecords(session_, *options_.bad_records, table.log->location(), options_.app_id,
                     *source_, before, loaded.bad);
    }
    state.source.has_begun = true;
    ++state.batch;
    if (source_->is_caught_up()) state.caught_up_batch = state.batch;
    state.Stage(transaction, options_.app_id);
    const auto committing = Stopwatch::now();
    Outcome outcome = context.Commit(transaction, Describe(state, loaded.metrics));
    if (const auto warning = loaded.empty_rows.Warning()) outcome.messages.push_back(*warning);
    last_batch_ = state.batch;
    batch = IngestedBatch{.rows = loaded.rows,
                          .bad_records = std::ssize(loaded.bad),
                          .commit_ms = MsSince(committing)};
    // With metrics, the session would compact at once, and hold the next batch up.
    if (options_.compacts) outcome.metrics.clear();
    return outcome;
  }

  Session::State& session_;
  const IngestOptions& options_;
  const IngestListener& listener_;
  Clock& clock_;
  LoadPlan plan_;
  ColumnNames expected_;
  std::unique_ptr<IngestSource> source_;
  Housekeeper housekeeper_;

  int64_t round_ends_ms_ = 0;
  bool round_is_last_ = false;
  std::optional<int64_t> last_batch_;
  bool has_met_rival_ = false;
};

}  // namespace

void Ingest(Session::State& session, const IngestOptions& options, const IngestListener& listener) {
  IngestRun(session, options, listener).Run();
}

}  // namespace silt
