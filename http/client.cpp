#include "http/client.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <condition_variable>
#include <memory>
#include <mutex>

#include "core/error.h"
#include "core/text.h"
#include "core/units.h"

namespace lockstep::http {
namespace {

constexpr Nanos kPausesBeforeRetries[] = {250ms, 1s, 3s};
constexpr long kTimeoutSeconds = 10;

using ParsedUrl = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

// Null if it is no URL.
ParsedUrl parse(const std::string& text) {
  ParsedUrl url(curl_url(), curl_url_cleanup);
  const std::string whole = contains(text, "://") ? text : "http://" + text;
  if (curl_url_set(url.get(), CURLUPART_URL, whole.c_str(), 0) != CURLUE_OK) url.reset();
  return url;
}

std::string part_of(const ParsedUrl& url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (!url || curl_url_get(url.get(), part, &text, flags) != CURLUE_OK) return {};
  return std::unique_ptr<char, decltype(&curl_free)>(text, curl_free).get();
}

size_t discard(char* /*bytes*/, size_t size, size_t count, void* /*context*/) { return size * count; }

int should_stop(void* stop, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                curl_off_t /*sent*/) {
  return static_cast<std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

// False if it is cut short.
bool sleep_for(Nanos pause, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, pause, [&] { return stop.stop_requested(); });
}

Failure send_once(const Url& url, const Message& message, std::stop_token& stop) {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                      curl_slist_free_all);
  for (const std::string& header : message.headers) curl_slist_append(headers.get(), header.c_str());

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  set(CURLOPT_URL, url.text().c_str());
  set(CURLOPT_CUSTOMREQUEST, message.method.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, "lockstep");
  set(CURLOPT_POSTFIELDS, message.body.data());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(message.body.size()));
  set(CURLOPT_WRITEFUNCTION, discard);
  set(CURLOPT_TIMEOUT, kTimeoutSeconds);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, should_stop);
  set(CURLOPT_XFERINFODATA, &stop);
  if (const CURLcode error = curl_easy_perform(curl.get()); error != CURLE_OK)
    return {Failure::kUnreachable, curl_easy_strerror(error)};

  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return {};
  const bool may_pass = status >= 500 || status == 408 || status == 429;
  return {may_pass ? Failure::kServerError : Failure::kRefused, fmt::format("HTTP status {}", status)};
}

}  // namespace

Url::Url(const std::string& text, std::string_view option) {
  const ParsedUrl url = parse(text);
  if (!is_one_of(part_of(url, CURLUPART_SCHEME), {"http", "https"}))
    throw UsageError(fmt::format("{} takes a URL that begins with http:// or https://.", option));
  text_ = part_of(url, CURLUPART_URL);
  server_ =
      fmt::format("{}:{}", part_of(url, CURLUPART_HOST), part_of(url, CURLUPART_PORT, CURLU_DEFAULT_PORT));
  path_ = part_of(url, CURLUPART_PATH);
}

Url Url::with_path(const std::string& path) const {
  const ParsedUrl url = parse(text_);
  curl_url_set(url.get(), CURLUPART_PATH, path.c_str(), 0);
  return {part_of(url, CURLUPART_URL), ""};
}

Failure send(const Url& url, const Message& message, std::stop_token stop) {
  Failure failure = send_once(url, message, stop);
  for (const Nanos pause : kPausesBeforeRetries) {
    if (!failure || failure.kind == Failure::kRefused || !sleep_for(pause, stop)) break;
    failure = send_once(url, message, stop);
  }
  return failure;
}

}  // namespace lockstep::http
