#include "storage/local_storage.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/format.h"
#include "storage/path.h"
#include "storage/ranged_file.h"
#include "storage/store_support.h"

namespace silt {
namespace {

bool IsMissing(int code) { return code == ENOENT || code == ENOTDIR; }

std::string Describe(std::string_view action, std::string_view path, int code) {
  return Format("cannot {} '{}': {}", action, path, std::generic_category().message(code));
}

[[noreturn]] void Fail(std::string_view action, std::string_view path, int code = errno) {
  const bool full = code == ENOSPC || code == EDQUOT;
  throw Error(ErrorKind::kStorage, Describe(action, path, code),
              full ? "Free some space and try again" : "");
}

/// The system would stop at a NUL, and so use another file.
const char* CString(const std::string& path) {
  if (path.find('\0') != std::string::npos) {
    throw Error(ErrorKind::kStorage, "a path holds a NUL character");
  }
  return path.c_str();
}

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    const int code = errno;
    if (fd_ >= 0) close(fd_);
    errno = code;
  }
  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

struct ReadableFile {
  explicit ReadableFile(std::string file_path)
      // Without O_NONBLOCK, opening a named pipe waits for a writer.
      : path(std::move(file_path)), fd(open(CString(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (!fd && IsMissing(errno)) throw NoSuchFile(path);
    struct stat status{};
    if (!fd || fstat(fd.get(), &status) != 0) Fail("read", path);
    if (!S_ISREG(status.st_mode)) {
      throw Error(ErrorKind::kStorage, Format("cannot read '{}': not a regular file", path));
    }
    size_bytes = status.st_size;
  }

  int64_t ReadAt(int64_t offset, int64_t length, char* out) const {
    int64_t done = 0;
    while (done < length) {
      const ssize_t count = pread(fd.get(), out + done, length - done, offset + done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) Fail("read", path);
      done += std::max<ssize_t>(count, 0);
    }
    return done;
  }

  std::string path;
  Descriptor fd;
  int64_t size_bytes = 0;
};

class LocalWriter final : public FileWriter {
 public:
  /// With `hidden`, the bytes go to a temporary file beside `path`.
  LocalWriter(const std::string& path, bool hidden)
      : path_(path), changed_folders_{std::string(ParentFolder(path))} {
    written_path_ = hidden ? TemporaryPathBeside(path) : path;
    // More than twice, as a VACUUM may remove a folder that is still empty.
    for (int attempt = 0; attempt < 8; ++attempt) {
      fd_ = Descriptor(open(CString(written_path_), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      if (fd_ || errno != ENOENT) break;
      MakeFolder(std::string(ParentFolder(path)));
    }
    if (!fd_) Fail("create", path);
  }

  ~LocalWriter() override {
    if (!kept_ && owner_ == getpid()) unlink(written_path_.c_str());
  }

  void Append(std::string_view bytes) override {
    constexpr int64_t kWriteBehindBytes = int64_t{4} << 20;
    size_bytes_ += std::ssize(bytes);
    while (!bytes.empty()) {
      const ssize_t count = write(fd_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) Fail("write", path_);
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    if (size_bytes_ - started_bytes_ < kWriteBehindBytes) return;
    // Only a hint, so that the disk works while the rest is encoded; fsync reports any failure.
    sync_file_range(fd_.get(), started_bytes_, size_bytes_ - started_bytes_, SYNC_FILE_RANGE_WRITE);
    started_bytes_ = size_bytes_;
  }

  void Close() override {
    if (kept_) return;
    SyncFile();
    if (written_path_ == path_) {
      if (!SyncFolders()) Fail("sync the folder of", path_);
      kept_ = true;
      return;
    }
    if (rename(written_path_.c_str(), CString(path_)) != 0) Fail("create", path_);
    kept_ = true;
    SyncPublishedName();
  }

  bool CloseIfAbsent(const std::function<void()>& confirm, Durability durability) {
    if (durability == Durability::kSynced) {
      SyncFile();
    } else {
      changed_folders_.clear();
    }
    confirm();
    int result = link(written_path_.c_str(), CString(path_));
    if (result == 0) {
      unlink(written_path_.c_str());
    } else if (errno == EPERM || errno == ENOTSUP || errno == ENOSYS) {  // No hard links here.
      result =
          renameat2(AT_FDCWD, written_path_.c_str(), AT_FDCWD, path_.c_str(), RENAME_NOREPLACE);
    }
    if (result != 0) {
      if (errno == EEXIST) {
        SyncPublishedName();  // The file may be that of an earlier call, whose sync failed.
        return false;
      }
      if (errno == EINVAL) {
        throw Error(ErrorKind::kUnsupported,
                    Format("the file system of '{}' cannot create a file atomically", path_),
                    "Use one with hard links, or the URL of the store behind the mount");
      }
      if (errno == EIO || errno == ETIMEDOUT || errno == ESTALE || errno == EINTR) {
        throw UnknownOutcome(Describe("create", path_, errno));
      }
      const int code = errno;
      if (code == ENOENT) confirm();  // It may know why the temporary file is gone.
      Fail("create", path_, code);
    }
    kept_ = true;
    SyncPublishedName();
    return true;
  }

 private:
  void MakeFolder(const std::string& folder) {
    const std::string parent(ParentFolder(folder));
    int result = mkdir(folder.c_str(), 0777);
    if (result != 0 && errno == ENOENT && parent != folder) {
      MakeFolder(parent);
      result = mkdir(folder.c_str(), 0777);
    }
    if (result != 0 && errno != EEXIST && errno != ENOENT) Fail("create the folder", folder);
    // Also if another writer was quicker, as it may not have synced yet.
    changed_folders_.push_back(parent);
  }

  void SyncFile() {
    if (fsync(fd_.get()) != 0) Fail("write", path_);
    fd_ = Descriptor();
  }

  /// Sets errno if it fails. EINVAL comes from file systems whose folders need no sync.
  bool SyncFolders() const {
    return std::ranges::all_of(changed_folders_, [](const std::string& folder) {
      const Descriptor fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      return fd && (fsync(fd.get()) == 0 || errno == EINVAL);
    });
  }

  void SyncPublishedName() const {
    if (!SyncFolders()) throw UnknownOutcome(Describe("sync the folder of", path_, errno));
  }

  std::string path_;
  std::string written_path_;
  std::vector<std::string> changed_folders_;
  Descriptor fd_;
  int64_t size_bytes_ = 0;
  int64_t started_bytes_ = 0;  ///< Those on their way to the disk.
  bool kept_ = false;
  /// A forked child that drops its copy must leave the file alone.
  pid_t owner_ = getpid();
};

FileInfo ToFileInfo(std::string path, const struct stat& status) {
  const bool is_folder = S_ISDIR(status.st_mode);
  return {.path = std::move(path),
          .size_bytes = is_folder ? 0 : status.st_size,
          .modified_ms = (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000),
          .is_folder = is_folder};
}

enum class FolderLinks { kFollow, kOmit };

std::vector<FileInfo> ReadFolder(const std::string& folder, std::string_view after,
                                 FolderLinks links) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(CString(folder)), closedir);
  if (!stream && IsMissing(errno)) return {};
  if (!stream) Fail("list", folder);
  std::vector<FileInfo> entries;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name <= after || name == "." || name == "..") continue;
    struct stat status{};
    int result = fstatat(dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
    if (result == 0 && S_ISLNK(status.st_mode)) {
      result = fstatat(dirfd(stream.get()), entry->d_name, &status, 0);
      if (result == 0 && S_ISDIR(status.st_mode) && links == FolderLinks::kOmit) continue;
    }
    if (result == 0) {
      entries.push_back(ToFileInfo(JoinPath(folder, name), status));
    } else if (!IsMissing(errno) && errno != ELOOP) {
      Fail("list", JoinPath(folder, name));
    }
  }
  if (errno != 0) Fail("list", folder);
  return entries;
}

/// Returns 0 or an error code, which is ENOTDIR if the way leads through a link.
int UnlinkBelow(int root, std::string_view relative) {
  const std::vector<std::string> names = Split(relative, '/');
  Descriptor folder;
  for (size_t i = 0; i + 1 < names.size(); ++i) {
    folder = Descriptor(openat(folder ? folder.get() : root, names[i].c_str(),
                               O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder) return errno;
  }
  return unlinkat(folder ? folder.get() : root, names.back().c_str(), 0) == 0 ? 0 : errno;
}

class LocalStorage final : public Storage {
 public:
  std::string Read(const std::string& path) override {
    const ReadableFile file(path);
    std::string bytes(file.size_bytes, '\0');
    bytes.resize(file.ReadAt(0, file.size_bytes, bytes.data()));
    return bytes;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& path,
                                                    std::optional<int64_t>) override {
    const auto file = std::make_shared<const ReadableFile>(path);
    return MakeRangedFile(file->size_bytes, [file](int64_t offset, int64_t length, char* out) {
      return file->ReadAt(offset, length, out);
    });
  }

  std::optional<FileInfo> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(CString(path), &status) == 0) return ToFileInfo(path, status);
    if (!IsMissing(errno)) Fail("read", path);
    return std::nullopt;
  }

  std::unique_ptr<FileWriter> Create(const std::string& path) override {
    return std::make_unique<LocalWriter>(path, /*hidden=*/false);
  }

  std::unique_ptr<FileWriter> CreateAtomically(const std::string& path) override {
    return std::make_unique<LocalWriter>(path, /*hidden=*/true);
  }

  bool PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return PutIfConfirmed(path, bytes, [] {}, Durability::kSynced);
  }

  bool PutIfConfirmed(const std::string& path, std::string_view bytes,
                      const std::function<void()>& confirm, Durability durability) override {
    LocalWriter writer(path, /*hidden=*/true);
    writer.Append(bytes);
    return writer.CloseIfAbsent(confirm, durability);
  }

  std::vector<FileInfo> List(const std::string& folder, std::string_view after) override {
    std::vector<FileInfo> entries = ReadFolder(folder, after, FolderLinks::kFollow);
    std::ranges::sort(entries, {}, &FileInfo::path);
    return entries;
  }

  std::vector<FileInfo> ListTree(const std::string& folder,
                                 const std::function<bool(const std::string&)>& enter) override {
    std::vector<FileInfo> tree;
    std::vector<std::string> pending = {folder};
    while (!pending.empty()) {
      const std::string current = std::move(pending.back());
      pending.pop_back();
      for (FileInfo& entry : ReadFolder(current, "", FolderLinks::kOmit)) {
        if (entry.is_folder) {
          if (!enter(entry.path)) continue;
          pending.push_back(entry.path);
        }
        tree.push_back(std::move(entry));
      }
    }
    return tree;
  }

  std::vector<std::string> Delete(const std::string& root,
                                  const std::vector<std::string>& paths) override {
    const Descriptor root_fd(open(CString(root), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!root_fd && errno != ENOENT) Fail("delete files in", root);
    std::vector<std::string> gone;
    std::string failure;
    for (const std::string& path : paths) {
      if (!LiesBelow(root, path)) continue;
      const int code = root_fd ? UnlinkBelow(root_fd.get(), *RelativeTo(root, path)) : ENOENT;
      if (code == 0 || code == ENOENT) {
        gone.push_back(path);
      } else if (code != ENOTDIR && code != ELOOP && code != EISDIR) {
        failure = Describe("delete", path, code);
      }
    }
    if (gone.empty() && !failure.empty()) throw Error(ErrorKind::kStorage, failure);
    return gone;
  }

  bool DeleteEmptyFolder(const std::string& path) override {
    if (rmdir(CString(path)) == 0) return true;
    if (errno != ENOTEMPTY && errno != EEXIST && errno != EBUSY && !IsMissing(errno)) {
      Fail("delete the folder", path);
    }
    return false;
  }
};

}  // namespace

std::shared_ptr<Storage> MakeLocalStorage() { return std::make_shared<LocalStorage>(); }

}  // namespace silt
