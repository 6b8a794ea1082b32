import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Stage } from 'aws-cdk-lib';
import { Code } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { type Files, isCopy } from '../bundle/own-code';

export function hashOf(files: Files): string {
  const hash = createHash('sha256');
  for (const [path, file] of Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1))) {
    hash
      .update(`${path}\0`)
      .update(isCopy(file) ? readFileSync(file.copy) : file)
      .update('\0');
  }
  return hash.digest('hex');
}

export function writeAsset(scope: Construct, files: Files): { path: string; assetHash: string } {
  const assetHash = hashOf(files);
  const directory = resolve((Stage.of(scope) as Stage).assetOutdir, '.onetick', assetHash);
  for (const [name, file] of Object.entries(files)) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    if (isCopy(file)) cpSync(file.copy, path, { dereference: true });
    else writeFileSync(path, file);
  }
  return { path: directory, assetHash };
}

export function toCode(scope: Construct, files: Files): Code {
  const { path, assetHash } = writeAsset(scope, files);
  return Code.fromAsset(path, { assetHash });
}
