import { readdir, readFile } from 'node:fs/promises';
import { type ProfileFrame, getFrames, type StackCost, sum } from './costs.ts';

const VIEWS = [
  { name: 'CPU', unit: 'milliseconds', measure: 'cpuMs' },
  { name: 'Allocated memory', unit: 'bytes', measure: 'bytes' },
] as const;

/** Returns an HTML page that embeds the speedscope viewer and the profile, so it opens offline. */
export async function toFlameGraph(title: string, stacks: readonly StackCost[]): Promise<string> {
  // Percent-encoding prevents a name in the profile from ending the string or the script element.
  const profile = encodeURIComponent(JSON.stringify(toSpeedscope(title, stacks)));
  const { license, script, style } = await readViewer();
  return `<!doctype html>
<!-- speedscope: ${license} -->
<meta charset="utf-8">
<title>tsudf profile</title>
<style>${style}</style>
<body>
<script>history.replaceState(null, '', '#view=left-heavy');</script>
<script>${script}</script>
<script>
  // On a file: URL, speedscope does not fetch a profile, but it accepts a pasted one.
  const getData = () => decodeURIComponent("${profile}");
  document.dispatchEvent(Object.assign(new Event('paste'), { clipboardData: { getData } }));
</script>
`;
}

function toSpeedscope(name: string, stacks: readonly StackCost[]): object {
  const frames: object[] = [];
  const indexes = new Map<string, number>();
  const getFrameIndex = (frame: ProfileFrame): number =>
    indexes.getOrInsertComputed(
      JSON.stringify(frame),
      () =>
        frames.push({
          name: frame.symbol,
          file: frame.file ?? undefined,
          line: frame.line ?? undefined,
        }) - 1,
    );
  const profiles = VIEWS.map(({ name, unit, measure }) => {
    const measured = stacks.filter((stack) => stack[measure] > 0);
    const weights = measured.map((stack) => stack[measure]);
    const samples = measured.map((stack) => getFrames(stack).map(getFrameIndex));
    return { type: 'sampled', name, unit, startValue: 0, endValue: sum(weights), samples, weights };
  });
  return {
    $schema: 'https://www.speedscope.app/file-format-schema.json',
    name,
    shared: { frames },
    profiles: profiles.filter(({ samples }) => samples.length > 0),
  };
}

async function readViewer(): Promise<{ license: string; script: string; style: string }> {
  const directory = new URL('dist/release/', import.meta.resolve('speedscope/package.json'));
  const names = await readdir(directory);
  const readAsset = (name: RegExp): Promise<string> =>
    readFile(
      new URL(
        names.find((fileName) => name.test(fileName))!,
        directory,
      ),
      'utf8',
    );
  return {
    license: await readFile(new URL('../../LICENSE', directory), 'utf8'),
    script: await readAsset(/^speedscope-.*\.js$/),
    // The web font is removed, so the viewer falls back to the system's monospace font.
    style: (await readAsset(/^speedscope-.*\.css$/)).replace(/@font-face\{.*?\}/g, ''),
  };
}
