#include "anonymize/policy.h"

#include <gmock/gmock.h>

#include "anonymize/scrubber.h"
#include "core/error.h"

namespace lockstep::anonymize {
namespace {

using ::testing::ElementsAre;

std::string scrubbed(std::string_view text) {
  Scrubber scrubber;
  scrubber.learn_from(text);
  return scrubber.scrub(text);
}

TEST(Scrubber, KeepsOnlyTheFileOfAPath) {
  EXPECT_EQ(scrubbed("/home/alice/src/train.py(12): step"), "<path>/train.py(12): step");
  EXPECT_EQ(scrubbed("load /lustre/orion/proj-shared/bob/data now"), "load <path> now");
  EXPECT_EQ(scrubbed(R"(C:\Users\Alice Smith\x.py)"), "<path>/x.py");
  EXPECT_EQ(scrubbed("--out=~carol/runs -I/home/dave"), "--out=<path> -I<path>");
  EXPECT_EQ(scrubbed("file:///Users/j.doe"), "file:<path>");
}

TEST(Scrubber, FindsAHomeInAnyKindOfPath) {
  EXPECT_EQ(scrubbed("../home/alice/x.py"), "..<path>/x.py");
  EXPECT_EQ(scrubbed("nfs://server/home/alice/x"), "nfs://server<path>");
}

TEST(Scrubber, RemovesAddressesAndLogins) {
  EXPECT_EQ(scrubbed("why? https://example.org/m?token=s3cret ok?"), "why? https://example.org/m ok?");
  EXPECT_EQ(scrubbed("ask a.b+c@lab.example.org."), "ask <address>.");
  EXPECT_EQ(scrubbed("https://erin:s3cret@example.org/x"), "https://example.org/x");
  EXPECT_EQ(scrubbed("frank@login1:/data/x.json"), "<address>:<path>/x.json");
}

TEST(Scrubber, RemovesANameThatAHomeGaveAway) {
  EXPECT_EQ(scrubbed("/global/homes/a/alice/x.py Alice_run alice2 malice"),
            "<path>/x.py <user>_run <user>2 malice");
}

TEST(Scrubber, LeavesOrdinaryTextAlone) {
  for (const std::string_view text :
       {"aten::mm", "q@k", "fwd/bwd", "https://huggingface.co/meta-llama/Llama-3.1-8B",
        "torch/nn/modules/module.py(1): f", "a / b", "N/A", "operator/(int)"}) {
    EXPECT_EQ(scrubbed(text), text);
  }
}

TEST(InternalPolicy, KeepsHostsAndKernelNames) {
  TraceInfo trace{.header = {.host = "alice-box"},
                  .names = {{"alice_kernel", EventKind::kKernel}, {"alice step", EventKind::kAnnotation}},
                  .private_text = {{"alice", true}}};
  make_policy("internal")->apply(trace);
  EXPECT_EQ(trace.header.host, "alice-box");
  EXPECT_EQ(trace.names[0].text, "alice_kernel");
  EXPECT_EQ(trace.names[1].text, "<user> step");
  EXPECT_TRUE(trace.private_text.empty());
}

TEST(InternalPolicy, KeepsOnlyCommunicationSettingsOfACardsEnvironment) {
  Card card{{{"contributor", "alice"},
             {"description", "alice's run"},
             {"x.env.NCCL_ALGO", "Ring"},
             {"x.env.NCCL_TOPO_FILE", "/home/alice/topo.xml"},
             {"x.env.NCCL_AUTH_TOKEN", "t"},
             {"x.env.PYTHONPATH", "p"},
             {"y.environment[0]", "GLOO_SOCKET_IFNAME=eth0"},
             {"y.environment[1]", "NCCL_DEBUG=INFO HF_HOME=h"},
             {"data.max_tokens", "8"}}};
  make_policy("internal")->apply(card);
  EXPECT_THAT(card.fields,
              ElementsAre(CardField{"description", "<user>'s run"}, CardField{"x.env.NCCL_ALGO", "Ring"},
                          CardField{"x.env.NCCL_TOPO_FILE", "<path>/topo.xml"},
                          CardField{"y.environment[0]", "GLOO_SOCKET_IFNAME=eth0"},
                          CardField{"data.max_tokens", "8"}));
}

TEST(InternalPolicy, FindsPeopleAndEnvironmentInACardsFreeText) {
  Card card{{{"contributor", "Ada Byron (abyron@example.org), NVIDIA"},
             {"createdBy", "x"},
             {"envVars.WANDB_ENTITY", "x"},
             {"hardware.model", "nvidia_a100"},
             {"description", "Byron's run for bob, TP=2"},
             {"launch", "USER=bob HF_TOKEN=123 A_B='c d' NCCL_ALGO=Ring python"}}};
  make_policy("internal")->apply(card);
  EXPECT_THAT(
      card.fields,
      ElementsAre(
          CardField{"hardware.model", "nvidia_a100"},
          CardField{"description", "<user>'s run for <user>, TP=2"},
          CardField{"launch", "USER=<removed> HF_TOKEN=<removed> A_B=<removed> NCCL_ALGO=Ring python"}));
}

TEST(Policy, AnUnknownOneIsRefused) { EXPECT_THROW(make_policy("open"), UsageError); }

}  // namespace
}  // namespace lockstep::anonymize
