#include <gmock/gmock.h>

#include <random>

#include "core/algorithms.h"
#include "tests/support/traces.h"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> names_in(const Trace& trace, Table table) {
  return project(trace.events[table], [&](const Event& event) { return trace.name(event).text; });
}

// Some of these hold what looks like the gap between two events.
std::vector<std::string> awkward_events() {
  std::vector<std::string> events;
  for (int i = 0; i < 4; ++i) {
    events.push_back(kernel("plain", 10 * i, 1));
    events.push_back(kernel(R"(a},{\"ph\": ])", (10 * i) + 1, 1));
    events.push_back(kernel("nested", (10 * i) + 2, 1, 5, R"("frames": [{"name": "f"}, {"name": "g"}])"));
  }
  return events;
}

TEST(Reader, GivesTheSameResultWhereverTheWindowEnds) {
  std::string text = document(awkward_events());
  text.insert(text.size() - 1,
              R"(, "deviceProperties": [{"id": 0, "name": "A"}, {"id": 1}], "distributedInfo": {"rank": 3})");
  const Trace whole = trace_of(text);
  ASSERT_EQ(whole.header.events, 12);
  for (size_t window = 1; window < text.size(); ++window) {
    const Trace trace = trace_of(text, window);
    ASSERT_EQ(names_in(trace, Table::kDevice), names_in(whole, Table::kDevice)) << window;
    ASSERT_EQ(trace.header.damage, "") << window;
    ASSERT_EQ(trace.header.rank, TraceRank(3)) << window;
    ASSERT_EQ(trace.header.device, "A") << window;
  }
}

TEST(Reader, KeepsEveryWholeEventWhereverTheFileIsCut) {
  const std::vector<std::string> events = awkward_events();
  const std::string text = document(events);
  std::vector<size_t> ends =
      project(events, [&](const std::string& event) { return text.find(event) + event.size(); });
  for (size_t length = ends.front(); length < text.size(); ++length) {
    const TraceHeader header = trace_of(text.substr(0, length)).header;
    ASSERT_EQ(header.events, std::ranges::upper_bound(ends, length) - ends.begin()) << length;
    ASSERT_THAT(header.damage, HasSubstr("cut off at byte " + std::to_string(length)));
  }
}

TEST(Reader, LosesOnlyTheEventsThatDamageTouches) {
  std::vector<std::string> events(20);
  for (int i = 0; i < 20; ++i) events[i] = kernel("k", 10 * i, 1, i, R"("grid": [1, 2])");
  const std::string text = document(events);
  constexpr std::string_view kNoise = "{}[]\",:\\\n\xff";
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = text;
    const size_t at = text.find(events[1]) + (random() % (text.find(events[18]) - text.find(events[1])));
    damaged.replace(at, random() % 12, 1, kNoise[random() % kNoise.size()]);
    const TraceHeader header = trace_of(damaged, 64 + (random() % 4000)).header;
    ASSERT_GE(header.events, 18) << damaged;
    ASSERT_LE(header.events, 20) << damaged;
  }
}

TEST(Reader, RepairsNamesThatProfilersForgotToEscape) {
  const std::string bad = kernel("say \"hi\",\n\"you\" \x01\xff", 2, 1);
  const std::string text = document({kernel("before", 1, 1), bad, kernel("after", 3, 1)});
  const Trace trace = trace_of(text);
  EXPECT_THAT(names_in(trace, Table::kDevice),
              ElementsAre("before", "say \"hi\",\n\"you\" \x01\uFFFD", "after"));
  EXPECT_THAT(trace.header.damage,
              HasSubstr("1 event with invalid JSON repaired at byte " + std::to_string(text.find(bad))));
}

TEST(Reader, RepairsTheLastEvent) {
  EXPECT_THAT(names_in(trace_of(document({kernel("a", 1, 1), kernel("b\"", 2, 1)})), Table::kDevice),
              ElementsAre("a", "b\""));
}

TEST(Reader, TakesBareWordsAndWindowsPathsAsTheyAre) {
  const Trace trace = trace_of(
      document({kernel(R"(torch\cuda)", 1, 1, 1, R"("bandwidth": N/A, "x": NaN)"), kernel("b", 2, 1)}));
  EXPECT_THAT(names_in(trace, Table::kDevice), ElementsAre(R"(torch\cuda)", "b"));
  EXPECT_EQ(trace.header.damage, "");
}

TEST(Reader, FindsTheRankBehindABrokenHeader) {
  const TraceHeader header =
      trace_of(document({kernel("k", 1, 1)}, R"("INFO": ["said "no""], "distributedInfo": {"rank": 4},)"))
          .header;
  EXPECT_EQ(header.rank, TraceRank(4));
  EXPECT_EQ(header.events, 1);
  EXPECT_THAT(header.damage, HasSubstr("malformed text outside the events"));
}

TEST(Reader, ReportsASecondDocument) {
  const std::string text = document({kernel("k", 1, 1)});
  EXPECT_THAT(trace_of(text + text).header.damage, HasSubstr("at byte " + std::to_string(text.size())));
}

TEST(Reader, ReadsKeysInAnyOrderAndABareArray) {
  const Trace trace = trace_of(
      R"([{"args":{"correlation":8,"stream":7,"device":0},"cat":"Kernel","dur":"2","name":"k","ph":"X","tid":"stream 7","ts":5}])");
  const Event& event = trace.events[Table::kDevice].at(0);
  EXPECT_EQ(event.span(), (Interval{5us, 7us}));
  EXPECT_EQ(event.correlation, 8);
  EXPECT_EQ(trace.tracks.at(event.track.index()).thread, "7");
}

TEST(Reader, DropsOverlaysAndOrdinaryPythonFrames) {
  const Trace trace =
      trace_of(document({span("gpu_user_annotation", "ProfilerStep#1", 0, 9), span("cuda_sync", "s", 0, 9),
                         span("python_function", "a.py(1): f", 0, 9),
                         span("python_function", "scheduler.py(1): run_batch", 0, 9)}));
  EXPECT_EQ(trace.header.events, 1);
  EXPECT_EQ(trace.names.at(0).role, Role::kPythonStep);
}

TEST(Reader, CountsWhatItDrops) {
  const TraceHeader header = trace_of(document({kernel("k", 1, 1), kernel("unfinished", 1, -1),
                                                R"({"ph": "X", "cat": "kernel", "ts": NaN, "dur": 1})"}))
                                 .header;
  EXPECT_EQ(header.events, 1);
  EXPECT_EQ(header.dropped_events, 2);
  EXPECT_THAT(header.damage, HasSubstr("1 damaged event skipped"));
}

TEST(Reader, SaysWhatAFileWithoutEventsIs) {
  using parse::Rejection;
  for (const auto& [text, kind] : std::initializer_list<std::pair<const char*, Rejection::Kind>>{
           {"", Rejection::kUnreadable},
           {R"({"schemaVer)", Rejection::kUnreadable},
           {"[rank0] hello", Rejection::kForeign},
           {R"({"lr": 0.1})", Rejection::kForeign},
           {R"([{"prompt": "x"}])", Rejection::kForeign},
           {R"({"traceEvents": [{"ph": "X", "name": "fusion", "ts": 1, "dur": 1}]})", Rejection::kForeign},
           {R"({"schema": "1.0", "nodes": []})", Rejection::kCompanion},
           {R"({"traceEvents": []})", Rejection::kBrokenTrace},
           {R"({"traceEvents": [{"ph")", Rejection::kBrokenTrace}}) {
    EXPECT_EQ(std::get<Rejection>(read(text)).kind, kind) << text;
  }
}

}  // namespace
}  // namespace lockstep::testing
