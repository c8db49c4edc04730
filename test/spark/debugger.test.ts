import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import connectToInspector from 'chrome-remote-interface';
import { expect, test } from 'vitest';
import { findSpark } from '../../src/local-spark/index.ts';
import { isRunning, listChildProcessIds, ROOT, runTsudf, startTsudf } from '../support/process.ts';
import { LIGHT_JVM } from '../support/servers.ts';
import { createTestDirectory } from '../support/spark.ts';
import { getPythonEnv } from '../support/startup-cache.ts';

// One module runs from memory, and the other from unpacked files. The types shift the lines.
const directory = createTestDirectory({
  'package.json': '{ "type": "module" }',
  'udfs.ts': `import { t, udf } from 'tsudf';
    interface Unused {
      field: string;
    }
    export const twice = udf.scalar({ args: [t.int], returns: t.int, timeoutMs: 200, run(n: number) {
      return 2 * n;
    } });`,
  'src/greet.ts': `\ufeffimport { t, udf } from 'tsudf';\r
    import { shout } from './shout.js';\r
    type Name = string;\r
    export const greet = udf.scalar({ args: [t.string], returns: t.string, run(name: Name) {\r
      return shout('Hi ' + name);\r
    } });`,
  'src/shout.js': 'export function shout(text) {\n  return text.toUpperCase();\n}\n',
});
const toUrl = (name) => pathToFileURL(join(realpathSync(directory), name)).href;
const STALL_TIMEOUT_MS = 200;

/** Returns the zero-based line of generated code for the one-based `line` of the file at `url`. */
function findGeneratedLine(sourceMapUrl, url, line) {
  const map = new SourceMap(
    JSON.parse(Buffer.from(sourceMapUrl.split(',')[1], 'base64').toString()),
  );
  return Array.from({ length: 50 }, (_, index) => map.findEntry(index, 1000)).find(
    (entry) => entry.originalSource === url && entry.originalLine === line - 1,
  )?.generatedLine;
}

/** Attaches to each thread as an editor does, and calls `onBreakpoint` while one is paused. */
async function attachToThreads(client, onBreakpoint) {
  const pendingCalls = new Map();
  const send = (sessionId, method, params = {}) =>
    new Promise((resolve) => {
      const id = pendingCalls.size + 1;
      pendingCalls.set(id, resolve);
      const message = JSON.stringify({ id, method, params });
      client.send('NodeWorker.sendMessageToWorker', { sessionId, message });
    });
  client.on('NodeWorker.attachedToWorker', async ({ sessionId }) => {
    await send(sessionId, 'Debugger.enable');
    const instrumentation = 'beforeScriptWithSourceMapExecution';
    await send(sessionId, 'Debugger.setInstrumentationBreakpoint', { instrumentation });
    await send(sessionId, 'Debugger.setBreakpointByUrl', {
      url: toUrl('src/shout.js'),
      lineNumber: 1,
    });
    await send(sessionId, 'Runtime.runIfWaitingForDebugger');
  });
  client.on('NodeWorker.receivedMessageFromWorker', async ({ sessionId, message }) => {
    const { id, result, method, params } = JSON.parse(message);
    if (method !== 'Debugger.paused') return pendingCalls.get(id)?.(result);
    // Node also pauses at the start of each thread.
    if (params.hitBreakpoints?.length > 0) {
      const { callFrameId } = params.callFrames[0];
      const expression = 'arguments[0]';
      const { result } = await send(sessionId, 'Debugger.evaluateOnCallFrame', {
        callFrameId,
        expression,
      });
      await onBreakpoint(result.value);
    } else if (params.data?.sourceMapURL?.startsWith('data:')) {
      const { scriptId, sourceMapURL } = params.data;
      for (const [name, line] of [
        ['udfs.ts', 6],
        ['src/greet.ts', 5],
      ]) {
        const lineNumber = findGeneratedLine(sourceMapURL, toUrl(name), line);
        if (lineNumber)
          await send(sessionId, 'Debugger.setBreakpoint', { location: { scriptId, lineNumber } });
      }
    }
    await send(sessionId, 'Debugger.resume');
  });
  await client.send('NodeWorker.enable', { waitForDebuggerOnStart: true });
  await client.send('Runtime.runIfWaitingForDebugger');
}

test("--inspect-brk stops at breakpoints in the user's files, for longer than any timeout", async () => {
  const { configurations } = JSON.parse(
    readFileSync(join(ROOT, 'templates/.vscode/launch.json'), 'utf8'),
  );
  const [{ args, attachSimplePort }] = configurations;
  expect(args).toEqual([
    'sql',
    'udfs.ts',
    '-f',
    'query.sql',
    '--inspect-brk',
    '--inspect-port',
    `${attachSimplePort}`,
  ]);
  const settings = [
    `spark.driver.extraJavaOptions=${LIGHT_JVM}`,
    `spark.tsudf.stallTimeout=${STALL_TIMEOUT_MS}ms`,
  ];
  const script = "SELECT twice(21) AS n; SELECT greet('Ann') AS g; SELECT twice(-1)";
  const flags = [
    '--inspect-brk',
    '--inspect-port',
    '0',
    '--format',
    'json',
    ...settings.flatMap((pair) => ['-c', pair]),
  ];
  using cli = startTsudf(['sql', 'udfs.ts', 'src/greet.ts', '-e', script, ...flags], {
    cwd: directory,
    env: await getPythonEnv((await findSpark()).home),
  });
  await expect.poll(() => cli.output.stderr).toContain('Waiting for a debugger');
  const [target, host] = /ws:\/\/(.+):\d+\/\S+/.exec(cli.output.stderr);
  expect(host).toBe('127.0.0.1');

  const values = [];
  await attachToThreads(await connectToInspector({ target, local: true }), async (value) => {
    values.push(value);
    // The pause itself is what is tested, so it has a fixed length.
    if (value === 21) await sleep(5 * STALL_TIMEOUT_MS);
    if (value === -1) await cli.exited.then(() => new Promise(() => {}));
  });
  await expect.poll(() => values.includes(-1) || cli.child.exitCode !== null).toBe(true);
  expect(values, cli.output.stderr).toEqual([21, 'Ann', 'Hi Ann', -1]);
  expect(cli.output.stdout).toBe('{"n":42}\n{"g":"HI ANN"}\n');

  // Ctrl-C ends every process, although a thread is paused.
  const children = listChildProcessIds(cli.child.pid);
  const processes = [...children, ...children.flatMap(listChildProcessIds)];
  cli.child.kill('SIGINT');
  expect((await cli.exited).code).toBe(130);
  expect(cli.output.stderr.match(/Waiting for/g)).toHaveLength(1);
  await expect.poll(() => processes.filter(isRunning)).toEqual([]);
});

test('--inspect-brk refuses a remote Spark, another host and a port that is in use', async () => {
  const run = async (...flags) =>
    (await runTsudf(['sql', '-e', 'SELECT 1', '--inspect-brk', ...flags])).stderr;
  await using server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  expect(await run('--remote', `sc://127.0.0.1:${port}`)).toContain('starts its own local Spark');
  expect(await run('--inspect-port', `0.0.0.0:${port}`)).toContain('only on 127.0.0.1');
  expect(await run('--inspect-port', `${port}`)).toContain(`Port ${port} is not available`);
});
