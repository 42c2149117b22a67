lockstep_library(stages
  SOURCES
    parse/batch_parser.cpp parse/byte_source.cpp parse/card_reader.cpp parse/chrome_trace.cpp
    parse/classify.cpp parse/json_text.cpp parse/kineto.cpp parse/kineto_calls.cpp parse/kineto_header.cpp
    parse/reader.cpp parse/salvage.cpp parse/trace_builder.cpp parse/window.cpp
    timeline/calls.cpp timeline/launches.cpp timeline/steps.cpp timeline/timeline.cpp
    align/align.cpp align/candidates.cpp align/clocks.cpp align/group_inference.cpp align/grouping.cpp
    align/matcher.cpp align/pair_fit.cpp align/series.cpp align/signature.cpp align/waits.cpp
    metrics/communication.cpp metrics/metric.cpp metrics/registry.cpp metrics/step_time.cpp
    diagnose/accounting.cpp diagnose/blame.cpp diagnose/diagnose.cpp diagnose/peers.cpp diagnose/slices.cpp
    diagnose/slow_groups.cpp diagnose/slow_ranks.cpp diagnose/spikes.cpp diagnose/survey.cpp
    diagnose/transfers.cpp diagnose/wording.cpp
  PUBLIC lockstep::core
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::zstd simdjson::simdjson yaml-cpp)
