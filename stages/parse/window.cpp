#include "stages/parse/window.h"

#include <algorithm>
#include <cstring>

namespace lockstep::parse {

Window::Window(std::unique_ptr<ByteSource> source, size_t capacity)
    : source_(std::move(source)), buffer_(capacity + (2 * kMargin)) {}

bool Window::fill() {
  if (exhausted_) return false;
  const size_t kept = text().size();
  std::memmove(&buffer_[kMargin], data(), kept);
  begin_ = kMargin;
  end_ = kMargin + kept;
  while (!exhausted_ && text().size() < capacity()) {
    const size_t count = source_->read({&buffer_[end_], capacity() - text().size()});
    exhausted_ = count == 0;
    end_ += count;
  }
  return text().size() > kept;
}

bool Window::extend(size_t limit) {
  if (!exhausted_ && text().size() == capacity() && capacity() < limit) {
    buffer_.resize(std::min(2 * capacity(), limit) + (2 * kMargin));
  }
  return fill();
}

std::string_view Window::peek(size_t count) {
  if (text().size() < count) fill();
  return text();
}

}  // namespace lockstep::parse
