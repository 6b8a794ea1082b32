// Whether native code will run on a platform, which may not be this machine's.
import { closeSync, openSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { brotliDecompressSync, constants, gunzipSync } from 'node:zlib';
import { attempt } from '../../basics/errors';
import { LAMBDA_ABI, LAMBDA_GLIBC } from '../../lambda/runtime';
import type { PackageJson } from './installed';

export interface Platform {
  os: string;
  cpu: string;
  /** Node's, for addons that do not use Node-API. */
  abi?: number;
  /** The minor version. Only Lambda's is known. */
  glibc?: number;
}

const ELF_MACHINES: Record<number, string> = { 62: 'x64', 183: 'arm64' };
/** Enough of a compressed file to get at its first bytes. */
const START_BYTES = 256 * 1024;

export function hostPlatform(): Platform {
  return { os: process.platform, cpu: process.arch, abi: Number(process.versions.modules) };
}

export function lambdaPlatform(cpu: string): Platform {
  return { os: 'linux', cpu, abi: LAMBDA_ABI, glibc: LAMBDA_GLIBC };
}

export function suits({ os, cpu, libc }: PackageJson, platform: Platform): boolean {
  const allows = (list: string[] | undefined, value: string): boolean =>
    !list ||
    (!list.includes(`!${value}`) &&
      (list.includes(value) || [list].flat().every((each) => each.startsWith('!'))));
  return (
    allows(os, platform.os) && allows(cpu, platform.cpu) && (platform.os !== 'linux' || allows(libc, 'glibc'))
  );
}

/** The processor that a Linux binary is for, even if it is compressed. `undefined` for any other file. */
export function cpuOf(file: string): string | undefined {
  const buffer = Buffer.alloc(START_BYTES);
  const fd = openSync(file, 'r');
  const start = buffer.subarray(0, readSync(fd, buffer));
  closeSync(fd);
  const header = attempt(() => {
    if (file.endsWith('.br'))
      return brotliDecompressSync(start, { finishFlush: constants.BROTLI_OPERATION_FLUSH });
    return file.endsWith('.gz') ? gunzipSync(start, { finishFlush: constants.Z_SYNC_FLUSH }) : start;
  });
  if (!header || header.length < 20 || header.toString('latin1', 0, 4) !== '\x7fELF') return undefined;
  return ELF_MACHINES[header.readUInt16LE(18)] ?? 'another processor';
}

/** Only Linux's binaries are told apart by processor. */
export function loadsOn(file: string, { os, cpu }: Platform): boolean {
  return cpuOf(file) === (os === 'linux' ? cpu : undefined);
}

/** Why an addon for the right processor would still not load, and the system on which to rebuild it. */
export function mismatchOf(
  file: string,
  packageDirectory: string,
  { abi, glibc }: Platform,
): { why: string; system: string } | undefined {
  const text = readFileSync(file, 'latin1');
  const built = abiOf(file, text, packageDirectory);
  if (built !== undefined && abi !== undefined && built !== abi)
    return { why: `was built for another version of Node (ABI ${built}, not ${abi})`, system: 'Linux' };
  const needed = Math.max(...[...text.matchAll(/\0GLIBC_2\.(\d+)/g)].map(([, minor]) => Number(minor)));
  if (glibc === undefined || needed <= glibc) return undefined;
  return { why: `needs glibc 2.${needed}, and Lambda has 2.${glibc}`, system: 'Amazon Linux 2023' };
}

/** `undefined` under Node-API, which works with every version. With no sign of it, this machine's Node has built it. */
function abiOf(file: string, text: string, packageDirectory: string): number | undefined {
  const [, exported] = /node_register_module_v(\d+)/.exec(text) ?? [];
  if (!exported && !text.includes('node_module_register')) return undefined;
  const config = attempt(() => readFileSync(join(packageDirectory, 'build/config.gypi'), 'utf8')) ?? '';
  const [, named] =
    /(?:abi|node-v|linux-\w+-)(\d{2,3})\b/.exec(file.slice(packageDirectory.length)) ??
    /"node_module_version": (\d+)/.exec(config) ??
    [];
  return Number(exported ?? named ?? process.versions.modules);
}
