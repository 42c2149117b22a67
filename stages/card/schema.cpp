#include "stages/card/schema.h"

#include <nlohmann/json.hpp>

#include "core/card_keys.h"
#include "core/json_text.h"
#include "core/text.h"

namespace lockstep::card {
namespace {

using Json = nlohmann::ordered_json;

// With a definition for each CardType but kChoice.
constexpr std::string_view kFrame = R"json({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "Workload card",
  "description": "What ran, on what, and how. Other keys are allowed everywhere.",
  "type": "object",
  "anyOf": [{"required": ["workload"]}, {"required": ["Model-executor"]}, {"required": ["metric_source"]}],
  "properties": {},
  "definitions": {
    "blank": {"enum": [null, "", "N/A", "n/a", "TBD", "tbd"]},
    "numeral": {"type": "string", "pattern": "^[0-9][0-9_,]*(\\.[0-9]+)?([eE][+]?[0-9]+)? ?[kKmMbBgGtT]?$"},
    "text": {"type": ["string", "number", "null"]},
    "flag": {"anyOf": [{"type": "boolean"}, {"$ref": "#/definitions/blank"}]},
    "count": {"anyOf": [{"type": "integer", "minimum": 1}, {"$ref": "#/definitions/numeral"},
                        {"type": "array", "items": {"type": "integer", "minimum": 1}}, {"$ref": "#/definitions/blank"}]},
    "amount": {"anyOf": [{"type": "number", "minimum": 0}, {"$ref": "#/definitions/numeral"},
                         {"$ref": "#/definitions/blank"}]},
    "list": {"type": ["array", "string", "null"], "items": {"$ref": "#/definitions/text"}},
    "rates": {"anyOf": [{"type": "array", "maxItems": 2, "items": {"$ref": "#/definitions/amount"}},
                        {"$ref": "#/definitions/amount"}]},
    "mapping": {"type": ["object", "null"]}
  }
})json";

Json reference(std::string_view name) { return {{"$ref", "#/definitions/" + std::string(name)}}; }

Json definition_of(const CardKeyInfo& info) {
  switch (info.type) {
    case CardType::kText: return Json::array({reference("text")});
    case CardType::kFlag: return Json::array({reference("flag")});
    case CardType::kCount: return Json::array({reference("count")});
    case CardType::kAmount: return Json::array({reference("amount")});
    case CardType::kList: return Json::array({reference("list")});
    case CardType::kRates: return Json::array({reference("rates")});
    case CardType::kMapping: return Json::array({reference("mapping")});
    case CardType::kChoice: break;
  }
  return Json::array({Json::object({{"enum", split(info.choices, " ")}}), reference("blank")});
}

}  // namespace

std::string card_schema() {
  Json schema = Json::parse(kFrame);
  for (const CardKeyInfo& info : card_keys()) {
    Json* node = &schema;
    for (const std::string_view part : split(info.path, ".")) {
      node = &(*node)["properties"][std::string(part)];
      if (part.end() != info.path.end()) (*node)["type"] = {"object", "null"};
    }
    *node = {{"description", info.help}, {"anyOf", definition_of(info)}};
  }
  return json_document(schema);
}

}  // namespace lockstep::card
