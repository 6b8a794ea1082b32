import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Stage } from 'aws-cdk-lib';
import { Code } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Files } from '../bundle/own-code';
import { digest } from './names';

export function hashOf(files: Files): string {
  return digest(
    ...Object.entries(files)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flat(),
  );
}

export function toCode(scope: Construct, files: Files): Code {
  const assetHash = hashOf(files);
  const directory = resolve((Stage.of(scope) as Stage).assetOutdir, '.onetick', assetHash);
  mkdirSync(directory, { recursive: true });
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(directory, name), contents);
  return Code.fromAsset(directory, { assetHash });
}
