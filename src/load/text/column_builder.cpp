#include "load/text/column_builder.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/bitmap_builders.h>

#include "base/arrow_status.h"
#include "base/format.h"
#include "engine/spark/variant.h"
#include "protocol/arrow_schema.h"

namespace silt {
namespace {

std::shared_ptr<arrow::Buffer> ToBits(const std::string& flags) {
  return Unwrap(arrow::internal::BytesToBits(std::vector<uint8_t>(flags.begin(), flags.end())));
}

}  // namespace

ColumnBuilder::ColumnBuilder(const Field& field, std::string path, const ValueParser& parser)
    : name_(field.name), path_(std::move(path)), type_(field.type), parser_(&parser) {
  const TypeId id = type_.id;
  if (id == TypeId::kString || id == TypeId::kBinary || id == TypeId::kArray ||
      id == TypeId::kMap) {
    offsets_ = {0};
  } else if (id != TypeId::kVoid && id < TypeId::kVariant) {
    width_ = id == TypeId::kBoolean ? 1 : ToArrowType(type_)->byte_width();
  }
  const Schema variant = {{"metadata", {.id = TypeId::kBinary}},
                          {"value", {.id = TypeId::kBinary}}};
  for (const Field& child : id == TypeId::kVariant ? variant : type_.children) {
    children_.emplace_back(child, path_.empty() ? child.name : path_ + "." + child.name, parser);
  }
}

void ColumnBuilder::AppendNull() {
  is_valid_ += '\0';
  values_.append(width_, '\0');
  if (!offsets_.empty()) {
    offsets_.push_back(offsets_.back());
  } else {
    for (ColumnBuilder& child : children_) child.AppendNull();
  }
}

void ColumnBuilder::AppendBytes(std::string_view bytes) {
  values_ += bytes;
  offsets_.push_back(static_cast<int32_t>(values_.size()));
  is_valid_ += '\1';
}

void ColumnBuilder::AppendText(std::string_view text) {
  if (type_.id == TypeId::kString) return AppendBytes(text);
  if (type_.id == TypeId::kVariant) {
    Variant variant;
    try {
      variant = VariantFromJson(text);
    } catch (const Error& error) {
      throw Error(error.kind(), Format("column '{}' (variant): {}", path_, error.context().cause));
    }
    children_[0].AppendBytes(variant.metadata);
    children_[1].AppendBytes(variant.value);
  } else if (!parser_->Append(text, type_, values_)) {
    throw parser_->Explain(text, type_, path_);
  }
  if (!offsets_.empty()) offsets_.push_back(static_cast<int32_t>(values_.size()));
  is_valid_ += '\1';
}

void ColumnBuilder::EndNested() {
  is_valid_ += '\1';
  if (!offsets_.empty()) return offsets_.push_back(static_cast<int32_t>(children_[0].size()));
  for (ColumnBuilder& child : children_) {
    if (child.size() < size()) child.AppendNull();
  }
}

void ColumnBuilder::Truncate(size_t size) {
  is_valid_.resize(size);
  if (!offsets_.empty()) offsets_.resize(size + 1);
  const size_t inner = offsets_.empty() ? size : offsets_.back();
  if (children_.empty()) values_.resize(offsets_.empty() ? size * width_ : inner);
  for (ColumnBuilder& child : children_) child.Truncate(inner);
}

Array ColumnBuilder::Finish() {
  const auto type = ToArrowType(type_);
  const int64_t length = std::ssize(is_valid_);
  if (type_.id == TypeId::kVoid) return NullArray(type, length);
  arrow::BufferVector buffers = {is_valid_.find('\0') == std::string::npos ? nullptr
                                                                           : ToBits(is_valid_)};
  if (!offsets_.empty()) buffers.push_back(arrow::Buffer::FromVector(std::move(offsets_)));
  if (type_.id == TypeId::kBoolean) {
    buffers.push_back(ToBits(values_));
  } else if (type_.id < TypeId::kVariant) {
    // Arrow's own memory is aligned, and has no spare capacity for the writer to hold on to.
    const arrow::Buffer view(values_);
    buffers.push_back(Unwrap(view.CopySlice(0, view.size())));
  }
  arrow::ArrayDataVector children;
  for (ColumnBuilder& child : children_) children.push_back(child.Finish()->data());
  if (type_.id == TypeId::kMap) {
    children = {arrow::ArrayData::Make(type->field(0)->type(), children[0]->length, {nullptr},
                                       children, 0)};
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, length, std::move(buffers), std::move(children)));
}

}  // namespace silt
