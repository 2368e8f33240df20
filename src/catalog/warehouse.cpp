// A warehouse holds <table>/ and <schema>.db/<table>/ for managed tables, and these records, each
// a JSON object with "version": 1:
//
//   _silt/schemas/<schema>.json         The schema exists.
//   _silt/tables/<schema>/<table>.json  An external table: "location", or "folder" for one that
//                                       lies within the warehouse and moves with it.
//   _silt/folders/<folder>.json         The folder is no managed table although it may hold a log:
//                                       "state" is "external", or "dropping" with the drop's "id".

#include "catalog/warehouse.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <set>

#include "base/format.h"
#include "base/time.h"
#include "protocol/json.h"
#include "storage/path.h"

namespace silt {
namespace {

/// With its suffixes, a name must fit a file system's 255 bytes.
constexpr size_t kMaxEncodedNameBytes = 200;
/// A drop is left alone for this long. Then others that need the name join in, as it may have died.
constexpr int64_t kDropPatienceMs = kLeaseMs + 2000;
constexpr std::string_view kRecordSuffix = ".json";
constexpr std::string_view kSchemaSuffix = ".db";

/// A name as one path segment. It has no dot and no leading underscore, so it can be neither
/// "..", a schema's folder, nor "_silt".
std::string Encode(std::string_view name) {
  std::string segment;
  for (const char c : ToLower(name)) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' ||
                       byte >= 0x80 || (c == '_' && !segment.empty());
    segment += plain ? std::string(1, c) : Format("%{:02X}", byte);
  }
  return segment;
}

bool IsUsable(std::string_view name) {
  return !name.empty() && IsUtf8(name) && name.find('\0') == std::string_view::npos &&
         Encode(name).size() <= kMaxEncodedNameBytes;
}

void CheckUsable(std::string_view name, std::string_view kind) {
  if (IsUsable(name)) return;
  throw Error(ErrorKind::kInvalidInput,
              Format("the {}'s name is empty, too long or not text", kind),
              Format("Use 1 to {} letters, digits and underscores", kMaxEncodedNameBytes));
}

/// The name that `segment` stands for, if it is an encoded name followed by `suffix`.
std::optional<std::string> Decode(std::string_view segment, std::string_view suffix = "") {
  if (!segment.ends_with(suffix)) return std::nullopt;
  segment.remove_suffix(suffix.size());
  std::string name = arrow::util::UriUnescape(segment);
  if (!IsUsable(name) || Encode(name) != segment) return std::nullopt;
  return name;
}

/// Relative to the warehouse.
std::string ManagedFolder(std::string_view schema, std::string_view name) {
  if (EqualsIgnoreCase(schema, kDefaultSchema)) return Encode(name);
  return Format("{}{}/{}", Encode(schema), kSchemaSuffix, Encode(name));
}

/// Whether some managed table could have this folder.
bool IsManagedFolder(std::string_view folder) {
  const std::vector<std::string> segments = Split(folder, '/');
  return Decode(segments.back()) &&
         (segments.size() == 1 || (segments.size() == 2 && Decode(segments[0], kSchemaSuffix)));
}

/// The warehouse's files. Paths are relative to it.
class Files {
 public:
  Files(const Runtime& runtime, const std::string& root)
      : runtime_(runtime), storage_(*runtime.storage), clock_(*runtime.clock), root_(root) {}

  static std::string SchemaRecord(std::string_view schema) {
    return Format("_silt/schemas/{}{}", Encode(schema), kRecordSuffix);
  }
  static std::string TableRecords(std::string_view schema) {
    return "_silt/tables/" + Encode(schema);
  }
  static std::string TableRecord(std::string_view schema, std::string_view name) {
    return Format("{}/{}{}", TableRecords(schema), Encode(name), kRecordSuffix);
  }
  static std::string FolderRecord(std::string_view folder) {
    return Format("_silt/folders/{}{}", folder, kRecordSuffix);
  }

  std::string Path(std::string_view relative) const {
    return relative.empty() ? root_ : JoinPath(root_, relative);
  }
  bool Exists(std::string_view relative) const { return storage_.Stat(Path(relative)).has_value(); }

  /// The record's text members.
  std::optional<StringMap> Read(std::string_view record) const {
    std::string json;
    try {
      if (!Exists(record)) return std::nullopt;
      json = storage_.Read(Path(record));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound) return std::nullopt;
      throw;
    }
    StringMap members = JsonMembers(json).value_or(StringMap());
    const std::optional<int> version = ParseNumber<int>(members["version"]);
    if (!version) ThrowDamaged(record);
    if (version != 1) {
      throw Error(ErrorKind::kUnsupported,
                  Format("'{}' was written by a later release of silt", Path(record)),
                  "Upgrade silt");
    }
    for (auto& [key, value] : members) value = UnquoteJson(value).value_or("");
    return members;
  }

  /// False if the record exists.
  bool Create(std::string_view record, const StringMap& members = {}) const {
    JsonObject object;
    object.Number("version", 1);
    for (const auto& [key, value] : members) object.Text(key, value);
    return storage_.PutIfAbsent(Path(record), object.ToString() + "\n");
  }

  void Remove(std::string_view record) const { DeleteAll(storage_, root_, {Path(record)}); }

  /// The names among the files or folders in `folder`.
  std::vector<std::string> Names(std::string_view folder, std::string_view suffix) const {
    std::vector<std::string> names;
    for (const FileInfo& entry : storage_.List(Path(folder), "")) {
      if (entry.is_folder != suffix.empty()) continue;
      if (auto name = Decode(FileName(entry.path), suffix)) names.push_back(std::move(*name));
    }
    return names;
  }

  std::optional<std::string> ExternalLocation(std::string_view schema,
                                              std::string_view name) const {
    const std::string record = TableRecord(schema, name);
    std::optional<StringMap> members = Read(record);
    if (!members) return std::nullopt;
    if (const std::string& folder = (*members)["folder"]; !folder.empty()) return Path(folder);
    if ((*members)["location"].empty()) ThrowDamaged(record);
    return (*members)["location"];
  }

  bool HoldsLog(const std::string& folder) const {
    const std::string log = folder + "/_delta_log";
    if (Exists(log + "/00000000000000000000.json") || Exists(log + "/_last_checkpoint"))
      return true;
    return std::ranges::any_of(storage_.List(Path(log), ""), [](const FileInfo& file) {
      const std::string_view name = FileName(file.path);
      return ParseNumber<int64_t>(name.substr(0, 20)) &&
             (name.ends_with(".json") || name.ends_with(".parquet"));
    });
  }

  bool HoldsManagedTable(const std::string& folder) const {
    return HoldsLog(folder) && !Exists(FolderRecord(folder));
  }

  std::string FolderState(const std::string& folder) const {
    return Read(FolderRecord(folder)).value_or(StringMap())["state"];
  }

  DeletedFiles Drop(const std::string& folder) const {
    const std::string record = FolderRecord(folder);
    // Of a file that is not there, so that a table that cannot be deleted stays whole.
    DeleteAll(storage_, root_, {Path(folder + "/_delta_log/.silt-none")});
    const std::string id = clock_.NewUuid();
    const int64_t started_ms = clock_.NowMs();
    // With this one write the name is gone, whatever becomes of the rest.
    if (!Create(record, {{"state", "dropping"}, {"id", id}}) && PendingDrop(folder) != id) {
      return SettleDrop(folder).value_or(DeletedFiles());
    }
    return CompleteDrop(folder, id, started_ms + kDropPatienceMs);
  }

  /// Waits for a drop that is under way, and completes one that was cut short. Empty if there is
  /// none.
  std::optional<DeletedFiles> SettleDrop(const std::string& folder) const {
    constexpr int64_t kPollMs = 50;
    // The store's clock may be behind this machine's.
    const int64_t old_ms = kDropPatienceMs + (IsLocal(root_) ? 0 : kMsPerHour);
    std::optional<DeletedFiles> deleted;
    std::map<std::string, int64_t> first_seen_ms;
    while (const std::optional<std::string> id = PendingDrop(folder)) {
      if (!deleted) deleted.emplace();
      const int64_t now_ms = clock_.NowMs();
      const int64_t waited_ms = now_ms - first_seen_ms.try_emplace(*id, now_ms).first->second;
      const std::optional<FileInfo> record = storage_.Stat(Path(FolderRecord(folder)));
      if (record && (waited_ms >= kDropPatienceMs || now_ms - record->modified_ms >= old_ms)) {
        *deleted += CompleteDrop(folder, *id, /*alone_until_ms=*/0);
      } else {
        clock_.SleepMs(kPollMs);
      }
    }
    return deleted;
  }

  std::vector<FileInfo> Tree(const std::string& folder) const {
    std::vector<FileInfo> tree =
        storage_.ListTree(Path(folder), [](const std::string&) { return true; });
    std::ranges::sort(tree, {}, &FileInfo::path);
    return tree;
  }

 private:
  [[noreturn]] void ThrowDamaged(std::string_view record) const {
    throw Error(ErrorKind::kDamaged,
                Format("the warehouse's record '{}' is malformed", Path(record)),
                "Delete it, and create the name again");
  }

  /// Its id, which is empty if the first release began it.
  std::optional<std::string> PendingDrop(const std::string& folder) const {
    StringMap record = Read(FolderRecord(folder)).value_or(StringMap());
    return record["state"] == "dropping" ? std::optional(record["id"]) : std::nullopt;
  }

  /// Deletes the folder and then its record. No other process joins in before `alone_until_ms`.
  DeletedFiles CompleteDrop(const std::string& folder, const std::string& id,
                            int64_t alone_until_ms) const {
    const LogFolder log(runtime_, Path(folder), std::nullopt);
    const auto is_alone = [&] { return clock_.NowMs() < alone_until_ms; };
    const auto is_pending = [&] { return is_alone() || PendingDrop(folder) == id; };
    DeletedFiles deleted;
    do {
      if (EndTable(log, is_pending)) {
        deleted += DeleteEndedTable(log, root_);
      } else if (id.empty()) {
        deleted += DeleteDataWithoutLog(folder, is_pending);
      }
      if (is_alone()) break;
      // What the others have sent must arrive before the name is free.
      clock_.SleepMs(kLeaseMs);
    } while (IsBeingDropped(log, log.List()));
    if (is_pending()) Remove(FolderRecord(folder));
    return deleted;
  }

  /// The first release deleted the log first.
  DeletedFiles DeleteDataWithoutLog(const std::string& folder,
                                    const std::function<bool()>& is_pending) const {
    DeletedFiles deleted;
    std::vector<std::string> paths;
    for (const FileInfo& entry : Tree(folder)) {
      if (entry.is_folder) continue;
      paths.push_back(entry.path);
      deleted += {1, entry.size_bytes};
    }
    if (!is_pending()) return {};
    DeleteAll(storage_, root_, paths);
    return deleted;
  }

  const Runtime& runtime_;
  Storage& storage_;
  Clock& clock_;
  const std::string& root_;
};

[[noreturn]] void ThrowNoSchema(std::string_view schema) {
  throw Error(ErrorKind::kNotFound, Format("there is no schema '{}'", schema),
              "Create it with CREATE SCHEMA");
}

/// DROP TABLE deletes a managed table's whole folder, so that must not hold anything of the user's.
/// The data files of a CREATE that failed, or is running elsewhere, may be there.
void ClaimFolder(const Files& files, const std::string& folder) {
  const auto refuse = [&](std::string_view content) {
    throw Error(ErrorKind::kAlreadyExists,
                Format("the table's folder '{}' already holds {}", files.Path(folder), content),
                "Move that away, or give the table another name or a LOCATION");
  };
  files.SettleDrop(folder);
  const bool external = files.FolderState(folder) == "external";
  if (files.HoldsLog(folder)) {
    if (external) refuse("a table that was created with LOCATION");
    return;
  }
  for (const FileInfo& entry : files.Tree(folder)) {
    const std::string_view name = FileName(entry.path);
    const bool ours =
        name.starts_with('.') ||
        ((name.starts_with("part-") || name.starts_with("cdc-")) && name.ends_with(".parquet")) ||
        (name.starts_with("deletion_vector_") && name.ends_with(".bin")) ||
        RelativeTo(files.Path(folder + "/_delta_log"), entry.path);
    if (!entry.is_folder && !ours) refuse(Format("the file '{}'", name));
  }
  if (external) files.Remove(Files::FolderRecord(folder));
}

[[noreturn]] void ThrowFolderShared(const CatalogEntry& entry, const std::string& other) {
  throw Error(ErrorKind::kInvalidInput,
              {.table = entry.name,
               .cause = Format("dropping it would delete the files of the table '{}'", other),
               .remedy = "Drop or move that table first"});
}

}  // namespace

Warehouse::Warehouse(Runtime runtime, std::string location)
    : runtime_(std::move(runtime)), location_(std::move(location)) {}

bool Warehouse::HasSchema(std::string_view schema) const {
  return EqualsIgnoreCase(schema, kDefaultSchema) ||
         (IsUsable(schema) && Files(runtime_, location_).Read(Files::SchemaRecord(schema)));
}

std::vector<std::string> Warehouse::ListSchemas() const {
  std::vector<std::string> names = Files(runtime_, location_).Names("_silt/schemas", kRecordSuffix);
  names.emplace_back(kDefaultSchema);
  std::ranges::sort(names);
  return names;
}

bool Warehouse::CreateSchema(std::string_view schema) const {
  CheckUsable(schema, "schema");
  if (EqualsIgnoreCase(schema, "delta")) {
    throw Error(ErrorKind::kInvalidInput, "the schema name 'delta' is reserved for delta.`path`",
                "Choose another name");
  }
  return !HasSchema(schema) && Files(runtime_, location_).Create(Files::SchemaRecord(schema));
}

void Warehouse::DropSchema(std::string_view schema) const {
  if (EqualsIgnoreCase(schema, kDefaultSchema)) {
    throw Error(ErrorKind::kInvalidInput, "the schema 'default' cannot be dropped");
  }
  if (const std::vector<CatalogEntry> tables = ListTables(schema); !tables.empty()) {
    throw Error(ErrorKind::kInvalidInput,
                Format("schema '{}' still holds {}, such as '{}'", schema,
                       Count(std::ssize(tables), "table"), tables.front().name),
                "Drop its tables first, or add CASCADE");
  }
  const Files files(runtime_, location_);
  const std::string folder = Encode(schema) + std::string(kSchemaSuffix);
  for (const std::string& name : files.Names("_silt/folders/" + folder, kRecordSuffix)) {
    files.SettleDrop(ManagedFolder(schema, name));
  }
  files.Remove(Files::SchemaRecord(schema));
  runtime_.storage->DeleteEmptyFolder(files.Path(folder));
}

std::optional<CatalogEntry> Warehouse::FindTable(std::string_view schema,
                                                 std::string_view name) const {
  if (!IsUsable(name) || !HasSchema(schema)) return std::nullopt;
  const Files files(runtime_, location_);
  CatalogEntry entry{.schema = ToLower(schema), .name = ToLower(name)};
  if (std::optional<std::string> location = files.ExternalLocation(schema, name)) {
    entry.location = std::move(*location);
    return entry;
  }
  const std::string folder = ManagedFolder(schema, name);
  if (!files.HoldsManagedTable(folder)) return std::nullopt;
  entry.location = files.Path(folder);
  entry.managed = true;
  return entry;
}

std::vector<CatalogEntry> Warehouse::ListTables(std::string_view schema) const {
  if (!HasSchema(schema)) ThrowNoSchema(schema);
  const Files files(runtime_, location_);
  const bool in_root = EqualsIgnoreCase(schema, kDefaultSchema);
  std::set<std::string> names;
  for (auto& name : files.Names(Files::TableRecords(schema), kRecordSuffix)) names.insert(name);
  for (auto& name : files.Names(in_root ? "" : Encode(schema) + std::string(kSchemaSuffix), "")) {
    names.insert(name);
  }
  std::vector<CatalogEntry> tables;
  for (const std::string& name : names) {
    if (std::optional<CatalogEntry> entry = FindTable(schema, name))
      tables.push_back(std::move(*entry));
  }
  return tables;
}

CatalogEntry Warehouse::PlanTable(std::string_view schema, std::string_view name,
                                  std::optional<std::string> location) const {
  CheckUsable(name, "table");
  if (!HasSchema(schema)) ThrowNoSchema(schema);
  const Files files(runtime_, location_);
  CatalogEntry entry{.schema = ToLower(schema), .name = ToLower(name), .managed = !location};
  if (!location) {
    const std::string folder = ManagedFolder(schema, name);
    ClaimFolder(files, folder);
    entry.location = files.Path(folder);
    return entry;
  }
  entry.location = NormalizeLocation(*location);
  // Marked before its first commit, or the new log would count as a managed table.
  const std::string folder(RelativeTo(location_, entry.location).value_or(""));
  if (IsManagedFolder(folder)) {
    files.SettleDrop(folder);
    if (!files.HoldsLog(folder)) files.Create(Files::FolderRecord(folder), {{"state", "external"}});
  }
  return entry;
}

bool Warehouse::AddTable(const CatalogEntry& entry) const {
  const Files files(runtime_, location_);
  if (entry.managed) return !files.Exists(Files::TableRecord(entry.schema, entry.name));
  if (!FindTable(entry.schema, entry.name)) {
    const std::optional<std::string_view> folder = RelativeTo(location_, entry.location);
    const StringMap record = {
        {folder ? "folder" : "location", std::string(folder.value_or(entry.location))}};
    if (files.Create(Files::TableRecord(entry.schema, entry.name), record)) return true;
  }
  const std::optional<CatalogEntry> winner = FindTable(entry.schema, entry.name);
  return winner && winner->location == entry.location;
}

std::optional<DeletedFiles> Warehouse::FinishDrop(std::string_view schema,
                                                  std::string_view name) const {
  if (!IsUsable(name) || !HasSchema(schema)) return std::nullopt;
  return Files(runtime_, location_).SettleDrop(ManagedFolder(schema, name));
}

DeletedFiles Warehouse::DropTable(const CatalogEntry& entry) const {
  const Files files(runtime_, location_);
  if (!entry.managed) {
    files.Remove(Files::TableRecord(entry.schema, entry.name));
    return {};
  }
  const std::string folder = ManagedFolder(entry.schema, entry.name);
  const std::string root = files.Path(folder);
  for (const std::string& schema : ListSchemas()) {
    for (const std::string& name : files.Names(Files::TableRecords(schema), kRecordSuffix)) {
      if (files.ExternalLocation(schema, name) == root)
        ThrowFolderShared(entry, schema + "." + name);
    }
  }
  const std::vector<FileInfo> tree = files.Tree(folder);
  for (const FileInfo& file : tree) {
    const std::string_view parent = ParentFolder(file.path);
    if (FileName(parent) == "_delta_log" && ParentFolder(parent) != root) {
      ThrowFolderShared(entry, std::string(ParentFolder(parent)));
    }
  }
  return files.Drop(folder);
}

}  // namespace silt
