import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { detect, type DetectResult, getUserAgent, resolveCommand } from 'package-manager-detector';
import { listAncestors, parseManifest } from './manifest.ts';

/** pnpm fails on an install script that is not approved, although tsudf's dependencies need none. */
const PNPM_SKIP_SCRIPTS_FLAG = '--config.strict-dep-builds=false';
const INSTALL_FLAGS: Record<string, string[]> = {
  npm: ['--no-audit', '--no-fund', '--prefer-offline', '--allow-git=root'],
  // In CI, pnpm refuses to update the lockfile.
  pnpm: ['--no-frozen-lockfile', PNPM_SKIP_SCRIPTS_FLAG],
};
/** In CI, Yarn 2 and later refuse to update the lockfile. Yarn 1 would reject the flag for this. */
const INSTALL_ENV = { YARN_ENABLE_IMMUTABLE_INSTALLS: 'false' };

/** Returns that of the project or its workspace, or else the one that runs this command, or npm. */
export async function detectPackageManager(directory: string): Promise<DetectResult> {
  const detected = await detect({ cwd: directory, packageJsonParser: parseManifest });
  const agent = getUserAgent() ?? 'npm';
  return detected ?? { agent, name: agent.split('@')[0] as DetectResult['name'] };
}

/** Returns the shell command that runs `command`, which starts with an installed program. */
export function formatLocalCommand({ agent, name }: DetectResult, command: string): string {
  // A lockfile does not tell Yarn's version, and `yarn exec` differs between versions.
  if (name === 'yarn') return `yarn ${command}`;
  const resolved = resolveCommand(agent, 'execute-local', command.split(' '))!;
  return [resolved.command, ...resolved.args].join(' ');
}

export function formatInstallCommand({ name }: DetectResult): string {
  return name === 'pnpm' ? `pnpm install ${PNPM_SKIP_SCRIPTS_FLAG}` : `${name} install`;
}

export function installDependencies({ agent, name }: DetectResult, directory: string): void {
  const { command, args } = resolveCommand(agent, 'install', INSTALL_FLAGS[name] ?? [])!;
  const env = { ...process.env, ...INSTALL_ENV };
  const { status, error } = spawnSync(command, args, {
    cwd: directory,
    env,
    stdio: ['ignore', 2, 2],
  });
  if ((error as NodeJS.ErrnoException | undefined)?.code === 'ENOENT') {
    throw new Error(
      `The files are written, but the project uses ${command}, which is not on the PATH. ` +
        `Install it, and run '${name} install' in ${directory}.`,
    );
  }
  if (status !== 0)
    throw new Error(`The files are written, but '${name} install' failed in ${directory}.`);
  const isInstalled = listAncestors(resolve(directory)).some((parent) =>
    existsSync(join(parent, 'node_modules', 'tsudf')),
  );
  if (isInstalled) return;
  const advice =
    name === 'yarn'
      ? "Set 'nodeLinker: node-modules' in .yarnrc.yml"
      : "Add the directory to the workspace's packages";
  throw new Error(
    `The files are written, but '${name} install' created no node_modules/tsudf for ${directory}. ` +
      `${advice}, and install again.`,
  );
}
