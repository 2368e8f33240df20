#include "exec/transaction_scope.h"

#include "base/format.h"

namespace silt {

SnapshotPtr TransactionScope::Pin(DeltaLog& log) {
  const std::scoped_lock lock(mutex_);
  if (!pinned_.contains(log.location())) pinned_.emplace(log.location(), log.FindLatest());
  return pinned_.at(log.location());
}

void TransactionScope::RecordRead(const std::string& location, Predicate predicate) {
  const std::scoped_lock lock(mutex_);
  reads_[location].push_back(std::move(predicate));
}

bool TransactionScope::HasReads(const std::string& location) const {
  const std::scoped_lock lock(mutex_);
  return reads_.contains(location);
}

std::vector<Predicate> TransactionScope::TakeReads(const std::string& location) {
  const std::scoped_lock lock(mutex_);
  auto reads = reads_.extract(location);
  return reads ? std::move(reads.mapped()) : std::vector<Predicate>();
}

SnapshotPtr Autocommit::Pin(DeltaLog& log) {
  const std::scoped_lock lock(mutex_);
  SnapshotPtr latest = TransactionScope::Pin(log);
  if (!base_ || base_->table().location != log.location()) return latest;
  base_is_old_ = !latest || latest->version() != base_->version();
  return base_;
}

Transaction Autocommit::Begin(const OpenTable& table, const Resources& resources) {
  return {table.log, table.snapshot, resources};
}

Committed Autocommit::End(Transaction& transaction, std::optional<Operation> operation,
                          CommitOptions options) {
  if (!operation) return {};
  for (Predicate& read : TakeReads(transaction.table().location)) {
    transaction.RecordRead(std::move(read));
  }
  options.serializable = options.serializable || base_is_old_;
  return transaction.Commit(*std::move(operation), options);
}

void Autocommit::AddName(const std::string& /*key*/, const std::string& /*location*/,
                         std::function<void()> record) {
  record();
}

bool OpenTransaction::IsWritten(const std::string& location) const {
  return writes_.parts && written_location_ == location;
}

SnapshotPtr OpenTransaction::Pin(DeltaLog& log) {
  const std::scoped_lock lock(mutex_);
  return IsWritten(log.location()) ? writes_.parts->snapshot() : TransactionScope::Pin(log);
}

void OpenTransaction::RecordRead(const std::string& location, Predicate predicate) {
  const std::scoped_lock lock(mutex_);
  if (IsWritten(location)) return writes_.parts->RecordRead(std::move(predicate));
  TransactionScope::RecordRead(location, std::move(predicate));
}

Transaction OpenTransaction::Begin(const OpenTable& table, const Resources& resources) {
  const std::scoped_lock lock(mutex_);
  const std::string& location = table.log->location();
  if (!writes_.parts) {
    writes_.parts = std::make_unique<CompoundTransaction>(table.log, table.snapshot, resources);
    writes_.table = table.name;
    written_location_ = location;
    for (Predicate& read : TakeReads(location)) writes_.parts->RecordRead(std::move(read));
  }
  if (!IsWritten(location)) {
    throw Error(ErrorKind::kUnsupported,
                {.table = table.name,
                 .cause = Format("this transaction writes to '{}' already, and can write to only "
                                 "one table: each has a log of its own, and no commit spans two",
                                 writes_.table),
                 .remedy = "Use a transaction for each table"});
  }
  return writes_.parts->BeginPart(resources);
}

Committed OpenTransaction::End(Transaction& transaction, std::optional<Operation> operation,
                               CommitOptions /*options*/) {
  const std::scoped_lock lock(mutex_);
  writes_.parts->EndPart(transaction, operation);
  return {};
}

void OpenTransaction::AddName(const std::string& key, const std::string& location,
                              std::function<void()> record) {
  const std::scoped_lock lock(mutex_);
  added_names_[key] = location;
  writes_.record_names.push_back(std::move(record));
}

std::optional<std::string> OpenTransaction::FindAddedName(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = added_names_.find(key);
  return found == added_names_.end() ? std::nullopt : std::optional(found->second);
}

void OpenTransaction::Fail(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = cause;
}

std::optional<std::string> OpenTransaction::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

OpenTransaction::Writes OpenTransaction::TakeWrites() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(writes_, {});
}

}  // namespace silt
