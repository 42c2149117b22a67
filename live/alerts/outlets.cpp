#include "live/alerts/outlets.h"

#include <fmt/core.h>

#include "core/dates.h"
#include "core/text.h"
#include "http/client.h"
#include "live/alerts/lines.h"
#include "live/alerts/remedy.h"
#include "live/warn.h"

namespace lockstep::live {
namespace {

Courier::Deliver post_to(const http::Url& url) {
  return [url](const Parcel& parcel, const std::stop_token& stop) {
    const http::Failure failure = http::send(
        url, {"POST", {"Content-Type: application/json", "Idempotency-Key: " + parcel.key}, parcel.json},
        stop);
    if (!failure) return std::string();
    return fmt::format("{}: {}", url.server(), stop.stop_requested() ? "no answer in time" : failure.cause);
  };
}

Courier::Deliver feed_to(const std::string& command, Nanos limit) {
  return [command, limit](const Parcel& parcel, const std::stop_token& stop) {
    return run_remedy(command, parcel.json + '\n', limit, stop);
  };
}

// An id may hold a job's name, which must not break a header.
std::string key_of(const Alert& alert, std::string_view state) {
  return fmt::format("{}-{}", printable(alert.id), state);
}

}  // namespace

Outlets::Outlets(const OutletSettings& settings)
    : parting_limit_(settings.parting_limit),
      webhook_(settings.webhook.empty() ? nullptr
                                        : hire(Outlet::kWebhook, post_to({settings.webhook, "--webhook"}))),
      journal_(settings.folder),
      left_standing_(journal_.standing()) {
  for (const Alert& alert : left_standing_) board_.restore(alert);
  if (!settings.remedy_command.empty())
    remedy_ = hire(Outlet::kRemedy, feed_to(settings.remedy_command, settings.remedy_limit));
  if (settings.metrics_listen.empty()) return;
  server_.emplace(settings.metrics_listen, [this](std::string_view path) -> http::Reply {
    if (path != "/metrics") return {.status = 404, .body = "The series are at /metrics.\n"};
    return {.type = "text/plain; version=0.0.4; charset=utf-8", .body = board_.render()};
  });
}

Outlets::~Outlets() {
  const auto deadline = std::chrono::steady_clock::now() + parting_limit_;
  if (remedy_) remedy_->finish_by(deadline);
  if (webhook_) webhook_->finish_by(deadline);
}

std::string Outlets::metrics_url() const { return server_ ? server_->url() + "metrics" : ""; }

void Outlets::raise(const Alert& alert) {
  if (!board_.raise(alert)) return;
  const Finding& finding = alert.finding;
  const std::string line = line_of(alert);
  if (!journal_.add_alert(line)) fail(Outlet::kFile, alert.id, "check the space in the output folder");
  inform(fmt::format("alert {} in {}: {} ({}): {}", alert.id, alert.job, name_of(finding.kind),
                     name_of(finding.cause), finding.summary));
  if (webhook_) webhook_->send({alert.id, key_of(alert, "firing"), firing_notice(alert)});
  if (remedy_) remedy_->send({.alert_id = alert.id, .json = line});
}

void Outlets::withdraw(const Alert& alert, Withdrawal reason) {
  if (!board_.withdraw(alert)) return;
  const Nanos now = current_time();
  if (!journal_.add_withdrawal(withdrawal_line(alert, reason, now)))
    fail(Outlet::kFile, alert.id, "check the space in the output folder");
  inform(fmt::format("alert {} in {} is withdrawn: {}", alert.id, alert.job, name_of(reason)));
  if (webhook_) webhook_->send({alert.id, key_of(alert, "withdrawn"), withdrawal_notice(alert, reason, now)});
}

std::unique_ptr<Courier> Outlets::hire(Outlet outlet, Courier::Deliver deliver) {
  return std::make_unique<Courier>(
      std::move(deliver),
      [this, outlet](const Parcel& parcel, std::string_view cause) { fail(outlet, parcel.alert_id, cause); });
}

void Outlets::fail(Outlet outlet, std::string_view alert_id, std::string_view cause) {
  board_.count_failure(outlet);
  warn(fmt::format("the {} failed for alert {}: {}.", name_of(outlet), alert_id, cause));
}

}  // namespace lockstep::live
