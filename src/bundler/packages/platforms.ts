// Determines the platforms of a native package, in the form of `NativePackage.platforms`.
import { readStart } from '../files.ts';
import type { Manifest } from '../manifest.ts';

const ELF_MACHINES: Record<number, string> = {
  3: 'ia32',
  21: 'ppc64',
  22: 's390x',
  40: 'arm',
  62: 'x64',
  183: 'arm64',
  243: 'riscv64',
};
const MACH_O_CPUS: Record<number, string> = { 0x1000007: 'x64', 0x100000c: 'arm64' };
const PE_MACHINES: Record<number, string> = { 0x14c: 'ia32', 0x8664: 'x64', 0xaa64: 'arm64' };
/** A linker puts the names of the required libraries and symbol versions near the start. */
const HEADER_BYTES = 4 * 2 ** 20;

/** Reads the header of the binary at `path`. Returns nothing if it is not a known kind of binary. */
export function readAddonPlatforms(path: string): string[] {
  const text = readStart(path, HEADER_BYTES).toString('latin1');
  const header = Buffer.from(text.slice(0, 4096).padEnd(4096, '\0'), 'latin1');
  const format = (os: string, cpu = 'unknown', ...libc: string[]): string[] => [
    [os, cpu, ...libc].join('-'),
  ];
  if (text.startsWith('\x7fELF')) {
    const cpu = ELF_MACHINES[header[5] === 2 ? header.readUInt16BE(18) : header.readUInt16LE(18)];
    if (text.includes('GLIBC_2.')) return format('linux', cpu, 'glibc');
    return /libc\.musl|\0libc\.so\0/.test(text)
      ? format('linux', cpu, 'musl')
      : format('linux', cpu);
  }
  if (header.readUInt32LE(0) === 0xfeedfacf)
    return format('darwin', MACH_O_CPUS[header.readUInt32LE(4)]);
  // A universal binary.
  if (header.readUInt32BE(0) === 0xcafebabe) return ['darwin'];
  if (!text.startsWith('MZ')) return [];
  return format(
    'win32',
    PE_MACHINES[header.readUInt16LE(Math.min(header.readUInt32LE(0x3c), 4000) + 4)],
  );
}

/** Returns the platforms that a package.json limits its package to, or nothing if it has no limit. */
export function listDeclaredPlatforms({ os, cpu, libc }: Manifest): string[] {
  const [systems, cpus, libcs] = [os, cpu, libc].map((field) =>
    [field ?? []].flat().filter((value) => !value.startsWith('!')),
  ) as [string[], string[], string[]];
  const extend = (prefixes: string[], suffixes: string[]): string[] =>
    suffixes.length > 0
      ? prefixes.flatMap((prefix) => suffixes.map((suffix) => `${prefix}-${suffix}`))
      : prefixes;
  return cpus.length > 0 ? extend(extend(systems, cpus), libcs) : systems;
}
