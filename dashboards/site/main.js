import { followTheme } from "./common/theme.js";
import { showFleet } from "./fleet/page.js";
import { showLeaderboard } from "./leaderboard/page.js";
import { showRun } from "./run/page.js";
import { showSearch } from "./search/page.js";

export function start() {
  followTheme();
  const view = document.body.dataset.view;
  document.querySelector(`nav [data-view="${view}"]`)?.setAttribute("aria-current", "page");
  const main = /** @type {HTMLElement} */ (document.querySelector("main"));
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  if (view === "leaderboard") showLeaderboard(main, data);
  if (view === "fleet") showFleet(main, data);
  if (view === "run") showRun(main, data);
  if (view === "search") showSearch(main, data);
}
