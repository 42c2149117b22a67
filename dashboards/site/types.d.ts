// The data in each page, as dashboards/benchmark_data.cpp and dashboards/pages.cpp write it.

type Child = Node | string | number | false | null | undefined;

interface MetricInfo {
  label: string;
  description: string;
  unit: string;
  category: string;
  higher_is_better: boolean;
}

interface Finding {
  kind: string;
  cause: string;
  layer: string;
  ranks: number[];
  hosts: string[];
  confidence: number;
  lost_seconds: number;
  step_gain_seconds: number | null;
  summary: string;
  next_step: string;
  evidence: Record<string, any>;
}

interface Workload {
  model: string | null;
  phase: string | null;
  precision: string | null;
  batch: number | null;
  input_length: number | null;
  output_length: number | null;
  devices: number | null;
}

interface Regression {
  slowdown: number;
  step_seconds: number;
  usual_step_seconds: number;
  earlier_runs: number;
  last_good_run: string;
  diff: { summary: string[] };
}

interface Row {
  trace: string;
  metadata: Record<string, any>;
  metrics: Record<string, number | null>;
  lockstep: {
    status: string;
    verdict: string;
    verdict_reason: string;
    page: string;
    captured_at: string | null;
    workload: Workload;
    not_ranked: { badge: string; reason: string }[];
    archived: boolean;
    regression: Regression | null;
    ranks_read: number;
    world_size: number;
    device: string;
    reasons: Record<string, string>;
    details: Record<string, string>;
    sources: Record<string, string>;
    uses_card: string[];
    artifacts: { kind: string; file: string | null; digest: string }[];
    card: [key: string, value: string][];
    findings: Finding[];
    problems: { file: string; message: string }[];
  };
}

interface BenchmarkData {
  generated_at: string;
  metric_categories: { id: string; label: string }[];
  metric_info: Record<string, MetricInfo>;
  rows: Row[];
}

/** The first and last item of a bin along an axis, or its only one. */
type Bin = [string] | [string, string];

interface HeatMap {
  ranks: Bin[];
  steps: Bin[];
  /** Values are in millionths, step after step. `ranks` says whose they are, if a bin holds several. */
  layers: Record<string, { values: (number | null)[]; ranks?: number[] }>;
}

interface Matrix {
  labels: Bin[];
  cells: [dimension: string, source: number, target: number, bytes: number][];
  unplaced_bytes: number;
  modelled: boolean;
}

interface Curve {
  dimension: string;
  op: string;
  /** Rates are in bytes a second. */
  points: { size: number; bandwidth: number; slowest: number; may_include_waiting: boolean }[];
}

interface Bursts {
  bin_seconds: number;
  /** In order of time, and for the mean rank. `busy` is its transfers' share of the time, in thousandths. */
  bins: [dimension: string, bin: number, bytesPerSecond: number, busy: number][];
}

interface SlowCollective {
  op: string;
  members: string;
  step: number | null;
  bytes: number | null;
  spread_seconds: number;
  transfer_seconds: number;
  last_rank: number;
  last_host: string;
}

interface Kernel {
  name: string;
  communicates: boolean;
  launches: number;
  total_seconds: number;
  step_seconds: number;
}

interface RunData {
  row: Row;
  metric_info: Record<string, MetricInfo>;
  job_id: string;
  /** For each finding, as ranges: its ranks, and those that waited for them directly. */
  culprits: string[];
  held_up: string[];
  coverage: Record<string, number>;
  heat_map: HeatMap | null;
  collectives: SlowCollective[];
  bandwidth: Curve[] | null;
  traffic_per: string;
  matrices: Record<string, Matrix | null>;
  bursts: Bursts | null;
  replay: Replay;
  kernels: Kernel[];
}

interface Sweep {
  knob: string;
  points: { factor: number; seconds: number }[];
}

interface Replay {
  replayed_seconds: number;
  error: number;
  is_doubtful: boolean;
  note: string;
  sweeps: Sweep[];
}

interface Incident {
  host: string;
  run: string;
  page: string;
  time: string | null;
  kind: string;
  cause: string;
  confidence: number;
  /** This host's share, of a finding that names `hosts` of them. */
  lost_seconds: number;
  hosts: number;
  repaired: boolean;
}

interface FleetData {
  newest_capture: string;
  run_times: (string | null)[];
  incidents: Incident[];
  findings_without_host: number;
  repairs: [host: string, time: string][];
}

/** One of the leaderboard's. `value` is what it is sorted by and exported as. */
interface Column {
  id: string;
  label: string;
  group: string;
  metric?: MetricInfo;
  value(row: Row): string | number | null;
  cell(row: Row): Child[];
}

/** The runs of one workload, in the order shown. `places` has those that are ranked. */
interface Group {
  label: string;
  rows: Row[];
  places: Map<Row, number>;
}

interface Trial {
  trial: number;
  config: Record<string, string | number | boolean>;
  status: string;
  score?: number | null;
  /** The score's standard error. */
  noise?: number | null;
  reason?: string | null;
  seconds?: number | null;
  /** The names of its repeats on the leaderboard, and the paths of their pages. */
  runs: string[] | null;
  pages: string[];
  logs?: string | null;
}

type Success = Trial & { score: number };

interface SearchData {
  name: string;
  objective: string;
  unit: string;
  better: "lower" | "higher";
  policy: string;
  keys: string[];
  stopped_by: string | null;
  warnings: string[];
  best: number | null;
  trials: Trial[];
}
