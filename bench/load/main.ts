// node bench/load/main.ts [SCENARIO [SIZE]]. Linux only.
import { runKillScenario } from './kills.ts';
import { runNetworkScenario } from './network.ts';
import { runManyStreams, runRegistrations, runShortTasks, runStoppedReader } from './streams.ts';
import { measureThroughput } from './throughput.ts';

const scenarios: Record<string, (size?: number) => Promise<object>> = {
  streams: runManyStreams,
  tasks: runShortTasks,
  registrations: runRegistrations,
  reader: runStoppedReader,
  throughput: measureThroughput,
  kills: runKillScenario,
  network: runNetworkScenario,
};
// `kills` takes ten minutes, and `network` needs root.
const OPT_IN_SCENARIOS = new Set(['kills', 'network']);

const [requestedName, size] = process.argv.slice(2);
const names = Object.keys(scenarios);
if (requestedName && !names.includes(requestedName))
  throw new Error(`Choose one of: ${names.join(', ')}.`);
for (const name of requestedName
  ? [requestedName]
  : names.filter((other) => !OPT_IN_SCENARIOS.has(other))) {
  console.log(name);
  console.table(await scenarios[name]!(size ? Number(size) : undefined));
}
