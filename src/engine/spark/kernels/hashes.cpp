// Hashes, digests, and keys that sort nested values in Spark's order.

#include <openssl/evp.h>
#include <zlib.h>

#include <cmath>

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

#include "base/format.h"
#include "engine/spark/kernels/kernel.h"
#include "engine/spark/murmur.h"

namespace silt {
namespace {

using duckdb::FlatVector;
using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::PhysicalType;
using duckdb::Vector;

template <typename T>
std::string BytesOf(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// With one zero and one NaN.
template <typename Real>
Real Canonical(Real value) {
  if (std::isnan(value)) return std::numeric_limits<Real>::quiet_NaN();
  return value == 0 ? 0 : value;
}

/// What Spark hashes of a primitive value.
std::string HashedBytes(Vector& vector, idx_t row) {
  const LogicalType& type = vector.GetType();
  switch (type.InternalType()) {
    case PhysicalType::BOOL:
      return BytesOf<int32_t>(At<bool>(vector, row) ? 1 : 0);
    case PhysicalType::FLOAT:
      return BytesOf(Canonical(At<float>(vector, row)));
    case PhysicalType::DOUBLE:
      return BytesOf(Canonical(At<double>(vector, row)));
    case PhysicalType::INTERVAL:
      throw Error(ErrorKind::kUnsupported, "an INTERVAL cannot be hashed");
    case PhysicalType::INT128: {
      // As Java's BigInteger gives them: the most significant first, and no more than are needed.
      std::string bytes = BytesOf(DigitsAt(vector, row));
      while (bytes.size() > 1 && bytes.back() == (bytes[bytes.size() - 2] < 0 ? -1 : 0)) {
        bytes.pop_back();
      }
      return {bytes.rbegin(), bytes.rend()};
    }
    default:
      const bool is_long =
          type.InternalType() == PhysicalType::INT64 || type.id() == LogicalTypeId::DECIMAL;
      return BytesOf(DigitsAt(vector, row)).substr(0, is_long ? 8 : 4);
  }
}

/// Each part's hash is the seed of the next. A NULL changes nothing.
template <typename Hash, Hash (*kHash)(std::string_view, Hash)>
Hash HashAt(Vector& vector, idx_t row, Hash hash) {
  if (FlatVector::IsNull(vector, row)) return hash;
  const PhysicalType type = vector.GetType().InternalType();
  if (type == PhysicalType::STRUCT) {
    for (auto& field : duckdb::StructVector::GetEntries(vector)) {
      hash = HashAt<Hash, kHash>(*field, row, hash);
    }
  } else if (type == PhysicalType::LIST) {
    const auto [first, size] = At<duckdb::list_entry_t>(vector, row);
    for (idx_t i = first; i < first + size; ++i) {
      hash = HashAt<Hash, kHash>(duckdb::ListVector::GetEntry(vector), i, hash);
    }
  } else {
    hash = type == PhysicalType::VARCHAR ? kHash(BytesAt(vector, row), hash)
                                         : kHash(HashedBytes(vector, row), hash);
  }
  return hash;
}

uint64_t XxHash(std::string_view bytes, uint64_t seed) {
  return XXH64(bytes.data(), bytes.size(), seed);
}

template <typename Hash, Hash (*kHash)(std::string_view, Hash)>
duckdb::ScalarFunction HashFunction(const char* name) {
  const auto run = [](duckdb::DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
    const auto hash_row = [&](idx_t row) {
      Hash hash = 42;
      for (Vector& argument : arguments.data) hash = HashAt<Hash, kHash>(argument, row, hash);
      At<Hash>(result, row) = hash;
    };
    ForEachRow(arguments, result, hash_row, false);
  };
  duckdb::ScalarFunction function(name, {LogicalType::ANY}, TypeOf<std::make_signed_t<Hash>>(),
                                  run);
  function.varargs = LogicalType::ANY;
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  return function;
}

std::optional<Blob> Sha2(Bytes bytes, int32_t bits) {
  const EVP_MD* kind = nullptr;
  if (bits == 0 || bits == 256) kind = EVP_sha256();
  if (bits == 224) kind = EVP_sha224();
  if (bits == 384) kind = EVP_sha384();
  if (bits == 512) kind = EVP_sha512();
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (kind == nullptr) return std::nullopt;
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, kind, nullptr) == 0) {
    throw Error(ErrorKind::kUnsupported, Format("OpenSSL does not compute SHA-{}", bits));
  }
  return Blob{{digest.begin(), digest.begin() + size}};
}

int64_t Crc32(Bytes bytes) {
  return static_cast<int64_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void AppendOrdered(Int128 value, std::string& key) {
  std::string bytes = BytesOf(value);
  bytes.back() = static_cast<char>(bytes.back() ^ 0x80);
  key.append(bytes.rbegin(), bytes.rend());
}

/// A list or a string ends with 0, NULL is 1, and any other value starts with 2.
void AppendKey(Vector& vector, idx_t row, std::string& key) {
  key += FlatVector::IsNull(vector, row) ? '\1' : '\2';
  if (FlatVector::IsNull(vector, row)) return;
  const PhysicalType type = vector.GetType().InternalType();
  if (type == PhysicalType::STRUCT) {
    for (auto& field : duckdb::StructVector::GetEntries(vector)) AppendKey(*field, row, key);
  } else if (type == PhysicalType::LIST) {
    const auto [first, size] = At<duckdb::list_entry_t>(vector, row);
    for (idx_t i = 0; i < size; ++i)
      AppendKey(duckdb::ListVector::GetEntry(vector), first + i, key);
    key += '\0';
  } else if (type == PhysicalType::VARCHAR) {
    for (const char c : BytesAt(vector, row)) {
      if (c == 0 || c == 1) key += '\1';
      key += c;
    }
    key += '\0';
  } else if (type == PhysicalType::FLOAT || type == PhysicalType::DOUBLE) {
    const auto bits = std::bit_cast<int64_t>(Canonical<double>(
        type == PhysicalType::FLOAT ? At<float>(vector, row) : At<double>(vector, row)));
    AppendOrdered(bits < 0 ? bits ^ INT64_MAX : bits, key);
  } else if (type == PhysicalType::INTERVAL) {
    AppendOrdered(duckdb::Interval::GetMicro(At<Interval>(vector, row)), key);
  } else {
    AppendOrdered(DigitsAt(vector, row), key);
  }
}

void OrderKey(duckdb::DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  std::string key;
  ForEachRow(arguments, result, [&](idx_t row) {
    key.clear();
    AppendKey(arguments.data[0], row, key);
    SetBytes(result, row, key);
  });
}

}  // namespace

void AddHashes(Kernels& kernels) {
  kernels.Add(HashFunction<uint32_t, Murmur>("silt_hash"));
  kernels.Add(HashFunction<uint64_t, XxHash>("silt_xxhash64"));
  kernels.Add<Sha2>("silt_sha2");
  kernels.Add<Crc32>("silt_crc32");
  kernels.Add({"silt_order_key", {LogicalType::ANY}, LogicalType::BLOB, OrderKey});
}

}  // namespace silt
