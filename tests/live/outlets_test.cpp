#include "live/alerts/outlets.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>

#include "core/text.h"
#include "live/alerts/lines.h"
#include "live/alerts/remedy.h"
#include "tests/support/files.h"

namespace lockstep::live {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Alert hang(std::string id, std::string job = "llama") {
  return {.id = std::move(id),
          .job = std::move(job),
          .job_id = "77",
          .raised = 1'800'000'000s,
          .finding = {.kind = FindingKind::kHang,
                      .cause = Cause::kNotEntered,
                      .layer = Layer::kApplication,
                      .ranks = RankSet::strided(4, 1, 2),
                      .hosts = {"gpu-1", "gpu-2"},
                      .confidence = 0.5,
                      .summary = "It stopped.",
                      .evidence = R"({"waiting":6})"}};
}

// A port on loopback that takes connections, and answers only when told to.
class Webhook {
 public:
  Webhook() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* any = reinterpret_cast<sockaddr*>(&address);
    EXPECT_TRUE(bind(socket_, any, size) == 0 && listen(socket_, 8) == 0 &&
                getsockname(socket_, any, &size) == 0);
    url = fmt::format("http://127.0.0.1:{}/s3cret", ntohs(address.sin_port));
  }
  ~Webhook() { close(socket_); }

  // Returns the request.
  [[nodiscard]] std::string answer(int status) const {
    const int connection = accept(socket_, nullptr, nullptr);
    std::string request;
    for (char c = 0; !id_in(body_of(request)) && read(connection, &c, 1) == 1;) request += c;
    const std::string reply = fmt::format("HTTP/1.1 {} X\r\nContent-Length: 0\r\n\r\n", status);
    EXPECT_EQ(write(connection, reply.data(), reply.size()), std::ssize(reply));
    close(connection);
    return request;
  }

  std::string url;

 private:
  static std::string_view body_of(std::string_view request) {
    return request.substr(request.rfind('\n') + 1);
  }

  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

class OutletsTest : public testing::Test {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { std::ignore = said(); }

  const std::string& said() {
    if (!said_) said_ = testing::internal::GetCapturedStderr();
    return *said_;
  }
  [[nodiscard]] std::filesystem::path path(const char* name) const { return folder_.path() / name; }
  [[nodiscard]] std::vector<std::string> ids_in(const char* name) const {
    const std::string text = read_file(path(name));
    std::vector<std::string> ids;
    for (const std::string_view line : split(text, "\n")) ids.push_back(id_in(line).value_or("damaged"));
    return ids;
  }

  TemporaryDirectory folder_;
  OutletSettings settings_{.folder = folder_.path(), .parting_limit = 60s};

 private:
  std::optional<std::string> said_;
};

TEST_F(OutletsTest, EachAlertGoesOnceToEachOutlet) {
  const Webhook webhook;
  settings_.webhook = webhook.url;
  settings_.remedy_command = fmt::format("cat >> '{}'; echo mended", path("remedied").string());
  {
    Outlets outlets(settings_);
    EXPECT_EQ(read_file(path("alerts.jsonl")), "");
    for (int i = 0; i < 2; ++i) outlets.raise(hang("a"));
    for (int i = 0; i < 2; ++i) outlets.withdraw(hang("a"), Withdrawal::kRecovered);
    const std::string refused = webhook.answer(503);
    EXPECT_THAT(refused, AllOf(HasSubstr("-firing\r\n"), HasSubstr(R"("state":"firing")")));
    EXPECT_EQ(webhook.answer(200), refused);
    EXPECT_THAT(webhook.answer(200),
                AllOf(HasSubstr("-withdrawn\r\n"), HasSubstr(R"("state":"withdrawn","reason":"recovered")")));
  }
  EXPECT_EQ(
      read_file(path("alerts.jsonl")),
      R"({"id":"a","job":"llama","raised_at":"2027-01-15T08:00:00.000Z","kind":"hang","cause":"not_entered",)"
      R"("layer":"application","ranks":[4,5],"hosts":["gpu-1","gpu-2"],"devices":[],"job_id":"77",)"
      R"("confidence":0.5,"lost_seconds":0.0,"step_gain_seconds":null,"summary":"It stopped.",)"
      R"("next_step":"","evidence":{"waiting":6}})"
      "\n");
  EXPECT_EQ(read_file(path("remedied")), read_file(path("alerts.jsonl")));
  EXPECT_THAT(ids_in("withdrawn.jsonl"), ElementsAre("a"));
  EXPECT_THAT(split(said(), "\n"),
              testing::UnorderedElementsAre("lockstep: alert a in llama: hang (not_entered): It stopped.",
                                            "mended", "lockstep: alert a in llama is withdrawn: recovered"));
}

TEST_F(OutletsTest, ALaterCollectorTakesOverWhatStandsAndDropsALineCutShort) {
  {
    Outlets first(settings_);
    for (const char* id : {"a", "b"}) first.raise(hang(id));
    first.withdraw(hang("a"), Withdrawal::kJobEnded);
  }
  std::ofstream(path("alerts.jsonl"), std::ios::app) << line_of(hang("cut")).substr(0, 40);

  Outlets second(settings_);
  ASSERT_EQ(second.left_standing().size(), 1);
  EXPECT_EQ(line_of(second.left_standing()[0]), line_of(hang("b")));
  for (const char* id : {"b", "c"}) second.raise(hang(id));
  second.withdraw(hang("b"), Withdrawal::kSuperseded);
  EXPECT_THAT(ids_in("alerts.jsonl"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(ids_in("withdrawn.jsonl"), ElementsAre("a", "b"));
}

TEST_F(OutletsTest, DamagedLinesAreSkippedAndAWholeOneNeedsNoEnd) {
  write_file(path("alerts.jsonl"), "junk\n{\"id\": \"x\"}\n" + line_of(hang("a")));
  Outlets outlets(settings_);
  outlets.raise(hang("b"));
  EXPECT_EQ(outlets.left_standing().size(), 1);
  EXPECT_THAT(ids_in("alerts.jsonl"), ElementsAre("damaged", "x", "a", "b"));
}

TEST_F(OutletsTest, SilentOutletsHoldUpNeitherAlertsNorTheEnd) {
  const Webhook silent;
  settings_.webhook = silent.url;
  settings_.remedy_command = "sleep 1000";
  settings_.remedy_limit = 1000s;
  settings_.parting_limit = 200ms;
  {
    Outlets outlets(settings_);
    for (size_t i = 0; i <= Courier::kMostQueued; ++i) outlets.raise(hang(std::to_string(i)));
  }
  EXPECT_EQ(ids_in("alerts.jsonl").size(), Courier::kMostQueued + 1);
  EXPECT_THAT(said(), AllOf(HasSubstr("the webhook failed for alert 1000: too many"),
                            HasSubstr("the webhook failed for alert 0: "),
                            HasSubstr("the remedy failed for alert 999: "), Not(HasSubstr("s3cret"))));
}

TEST_F(OutletsTest, AFileThatCannotBeWrittenStopsNoOtherOutlet) {
  settings_.remedy_command = "exit 3";
  {
    Outlets outlets(settings_);
    std::filesystem::remove(path("alerts.jsonl"));
    std::filesystem::create_directory(path("alerts.jsonl"));
    outlets.raise(hang("a", "two\nlines"));
  }
  EXPECT_THAT(said(), AllOf(HasSubstr("the file failed"), HasSubstr("status 3"), Not(HasSubstr("\nlines"))));
  EXPECT_THROW(Outlets{settings_}, Error);
}

TEST_F(OutletsTest, BadSettingsAreRefused) {
  EXPECT_THROW(Outlets({.folder = folder_.path(), .webhook = "ftp://127.0.0.1/"}), UsageError);
  EXPECT_THROW(Outlets({.folder = folder_.path(), .metrics_listen = "nowhere"}), UsageError);
}

TEST_F(OutletsTest, ARemedyThatOverrunsIsKilledWithItsChildren) {
  std::array<int, 2> inherited{};
  ASSERT_EQ(pipe(inherited.data()), 0);
  EXPECT_THAT(run_remedy("sleep 1000 & sleep 1000", std::string(1 << 20, 'x'), 200ms, {}),
              HasSubstr("killed after"));
  close(inherited[1]);
  char c = 0;
  EXPECT_EQ(read(inherited[0], &c, 1), 0);  // once no process holds the other end
  close(inherited[0]);
}

TEST_F(OutletsTest, ARemedyDoesNotInheritBlockedSignals) {
  auto with_term_blocked = std::async(std::launch::async, [] {
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    return run_remedy("kill -TERM $$", "", 60s, {});
  });
  EXPECT_EQ(with_term_blocked.get(), "it died of signal 15");
}

TEST(Board, ShowsAnAlertOnlyWhileItStands) {
  const Alert alert = hang("a", "say \"\xff\"");
  Board board;
  board.restore(alert);
  EXPECT_THAT(
      board.render(),
      HasSubstr(R"(lockstep_live_alert_confidence_ratio{alert="a",cause="not_entered",host="gpu-1,gpu-2",)"
                R"(kind="hang",layer="application",rank="4-5",run="say \"�\""} 0.5)"));
  EXPECT_TRUE(board.withdraw(alert));
  EXPECT_THAT(board.render(), AllOf(Not(HasSubstr("alert=")), HasSubstr("\nlockstep_live_alerts_raised 0\n"),
                                    HasSubstr("\nlockstep_live_alerts_withdrawn 1\n")));
}

TEST(Board, KeepsToItsCaps) {
  Board board;
  std::vector<JobStatus> jobs;
  for (int i = 0; i < 2000; ++i) {
    Alert alert = hang(std::to_string(i));
    alert.finding.hosts.resize(200, "gpu-3");
    EXPECT_TRUE(board.raise(alert));
    jobs.push_back({.job = std::to_string(i), .world_size = i});
  }
  board.show(jobs);
  const std::string text = board.render();
  const std::vector<std::string_view> lines = split(text, "\n");
  EXPECT_EQ(std::ranges::count_if(lines, [](std::string_view line) { return line[0] != '#'; }), 6007);
  EXPECT_THAT(lines, testing::Each(testing::SizeIs(testing::Lt(700))));
  EXPECT_THAT(lines, testing::IsSupersetOf({"lockstep_live_alerts_standing 2000", "lockstep_live_jobs 2000",
                                            R"(lockstep_live_world_size{run="1999"} 1999)"}));
}

}  // namespace
}  // namespace lockstep::live
