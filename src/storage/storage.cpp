#include "storage/storage.h"

#include <map>
#include <mutex>

#include "base/format.h"
#include "storage/local_storage.h"
#include "storage/memory_storage.h"
#include "storage/options.h"
#include "storage/path.h"
#include "storage/per_process.h"
#include "storage/remote_storage.h"

namespace silt {
namespace {

/// Hands each call to the store that serves its path.
class Router final : public Storage {
 public:
  explicit Router(const StringMap& options) : options_(options) {}

  std::string Read(const std::string& path) override { return StoreOf(path).Read(path); }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path,
                                                    std::optional<int64_t> size_bytes) override {
    return StoreOf(path).Open(path, size_bytes);
  }

  std::optional<FileInfo> Stat(const std::string& path) override {
    return StoreOf(path).Stat(path);
  }

  std::unique_ptr<FileWriter> Create(const std::string& path) override {
    return StoreOf(path).Create(path);
  }

  std::unique_ptr<FileWriter> CreateAtomically(const std::string& path) override {
    return StoreOf(path).CreateAtomically(path);
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return StoreOf(path).PutIfAbsent(path, bytes);
  }

  bool PutIfConfirmed(const std::string& path, std::string_view bytes,
                      const std::function<void()>& confirm, Durability durability) override {
    return StoreOf(path).PutIfConfirmed(path, bytes, confirm, durability);
  }

  std::vector<FileInfo> List(const std::string& folder, std::string_view after) override {
    return StoreOf(folder).List(folder, after);
  }

  std::vector<FileInfo> ListTree(const std::string& folder,
                                 const std::function<bool(const std::string&)>& enter) override {
    return StoreOf(folder).ListTree(folder, enter);
  }

  std::vector<std::string> Delete(const std::string& root,
                                  const std::vector<std::string>& paths) override {
    return StoreOf(root).Delete(root, paths);
  }

  bool DeleteEmptyFolder(const std::string& path) override {
    return StoreOf(path).DeleteEmptyFolder(path);
  }

 private:
  struct Remotes {
    std::mutex mutex;
    std::map<std::string, std::unique_ptr<Storage>> by_root;
  };

  Storage& StoreOf(const std::string& path) {
    const UrlParts url = SplitUrl(path);
    if (url.scheme.empty()) return *local_;
    if (url.scheme == "memory") {
      static auto* const memory = new MemoryStorage();
      return *memory;
    }
    Remotes& remotes = remotes_.Get();
    const std::scoped_lock lock(remotes.mutex);
    auto& store = remotes.by_root[Format("{}://{}", url.scheme, url.authority)];
    if (!store) store = MakeRemoteStorage(url, options_);
    return *store;
  }

  StoreOptions options_;
  std::shared_ptr<Storage> local_ = MakeLocalStorage();
  PerProcess<Remotes> remotes_;
};

}  // namespace

void Storage::Put(const std::string& path, std::string_view bytes) {
  const auto writer = CreateAtomically(path);
  writer->Append(bytes);
  writer->Close();
}

std::shared_ptr<Storage> OpenStorage(const StringMap& options) {
  return std::make_shared<Router>(options);
}

}  // namespace silt
