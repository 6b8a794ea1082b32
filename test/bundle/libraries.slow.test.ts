// Libraries that break when they are bundled. Each runs from its asset, which lies outside the project.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Architecture } from 'aws-cdk-lib/aws-lambda';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { loadsOn } from '../../lib/bundle/packages/platform';
import { runTwice } from '../support/deployment';
import { startPostgres } from '../support/postgres';
import { jobFile, project, projectWithLibraries, ROOT, tempDir, writeFiles } from '../support/project';
import { synth, synthForHere } from '../support/synth';

const saying = (name, imports, body) =>
  `${imports}\n${jobFile(name, { retries: 0 }, `ctx.log.info(String(await (async () => { ${body} })()))`)}`;
const filesOf = ({ directory }) => readdirSync(directory, { recursive: true });
const twice = (said) =>
  Object.fromEntries(Object.entries(said).map(([job, text]) => [job, `${text} ${text}`]));

test('Prisma, Sequelize, knex and pg query PostgreSQL with no configuration', async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const client = new pg.Client(postgres.urlFor());
  await client.connect();
  await client.query('CREATE TABLE "Sale" AS SELECT generate_series(1, 3) AS id').finally(() => client.end());
  const count = `'SELECT count(*) FROM "Sale"'`;
  const root = projectWithLibraries({
    'lambdas/prisma.ts': saying(
      'prisma',
      `import { PrismaPg } from '@prisma/adapter-pg'; import { PrismaClient } from '@prisma/client';
       const db = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.URL }) });`,
      'return db.sale.count().finally(() => db.$disconnect())',
    ),
    'lambdas/sequelize.ts': saying(
      'sequelize',
      `import { Sequelize } from 'sequelize';`,
      `const db = new Sequelize(process.env.URL, { logging: false });
       return (await db.query(${count}, { plain: true }).finally(() => db.close())).count`,
    ),
    'lambdas/knex.ts': saying(
      'knex',
      `import knex from 'knex';`,
      `const db = knex({ client: 'pg', connection: process.env.URL });
       return (await db('Sale').count().finally(() => db.destroy()))[0].count`,
    ),
    'lambdas/pg.ts': saying(
      'pg',
      `import { Pool } from 'pg'; import { DynamoDBClient } from '@aws-sdk/client-dynamodb'; new DynamoDBClient();`,
      `const db = new Pool({ connectionString: process.env.URL });
       return (await db.query(${count}).finally(() => db.end())).rows[0].count`,
    ),
  });
  const stack = synthForHere(root, { defaults: { environment: { URL: postgres.urlFor() } } });
  expect(await runTwice(stack)).toEqual(twice({ prisma: 3, sequelize: 3, knex: 3, pg: 3 }));
  expect(filesOf(stack.functionOf('pg'))).not.toContain('node_modules');
});

test('sharp, pdfkit and a pino transport work with no configuration', async () => {
  const root = projectWithLibraries({
    'lambdas/sharp.ts': saying(
      'sharp',
      `import sharp from 'sharp';`,
      `const image = sharp({ create: { width: 8, height: 8, channels: 3, background: 'red' } });
       return (await image.resize(4).png().toBuffer({ resolveWithObject: true })).info.width`,
    ),
    'lambdas/pdf.ts': saying(
      'pdf',
      `import PDFDocument from 'pdfkit'; import { text } from 'node:stream/consumers';`,
      `const pdf = new PDFDocument(); pdf.font('Courier').text('due').end(); return (await text(pdf)).slice(0, 4)`,
    ),
    'lambdas/pino.ts': saying(
      'pino',
      `import pino from 'pino'; import { once } from 'node:events'; import { readFileSync } from 'node:fs';`,
      `const destination = process.env.GATES + '/' + ctx.fence;
       const transport = pino.transport({ target: 'pino-pretty', options: { destination, colorize: false, ignore: 'time,pid,hostname' } });
       await once(transport, 'ready');
       pino(transport).warn('pretty');
       transport.end();
       await once(transport, 'close');
       return readFileSync(destination, 'utf8').trim()`,
    ),
  });
  expect(await runTwice(synthForHere(root))).toEqual(twice({ sharp: 4, pdf: '%PDF', pino: 'WARN: pretty' }));
});

test('NestJS injects by type, across files, and beside an imported interface', async () => {
  const root = projectWithLibraries({
    'base.json': '{ "compilerOptions": { "experimentalDecorators": true, "emitDecoratorMetadata": true } }',
    'tsconfig.json': '{ "extends": "./base.json", /* as people write it */ }',
    'prices.ts': `
      import { Injectable } from '@nestjs/common';
      export interface Tax { rate: number }
      @Injectable() export class Prices { net = 40; }`,
    'billing.ts': `
      import { Inject, Injectable, Module } from '@nestjs/common';
      import { Prices, Tax } from './prices';
      @Injectable() export class Billing {
        constructor(private readonly prices: Prices, @Inject('tax') private readonly tax: Tax) {}
        total() { return this.prices.net * (1 + this.tax.rate); }
      }
      @Module({ providers: [Prices, Billing, { provide: 'tax', useValue: { rate: 0.25 } }] }) export class Shop {}`,
    'lambdas/nest.ts': saying(
      'nest',
      `import 'reflect-metadata'; import { NestFactory } from '@nestjs/core'; import { Billing, Shop } from '../billing';`,
      `return (await NestFactory.createApplicationContext(Shop, { logger: false })).get(Billing).total()`,
    ),
  });
  expect(await runTwice(synthForHere(root))).toEqual(twice({ nest: 50 }));
});

test('imports run in their written order, in each of several files', async () => {
  const file = (name) => `
    import 'dotenv/config';
    import 'reflect-metadata';
    import { job } from 'onetick';
    import { every, tag } from '../config';
    @job({ name: '${name}', schedule: every }) export class Job { async run({ log }) { log.info(tag); } }`;
  const root = projectWithLibraries({
    '.env': 'EVERY=*/5 * * * *',
    'config.ts': `
      export const every = process.env.EVERY ?? '@daily';
      Reflect.defineMetadata('tag', 'tagged', Object);
      export const tag = Reflect.getMetadata('tag', Object);`,
    'lambdas/a.ts': file('a'),
    'lambdas/b.ts': file('b'),
  });
  process.env.DOTENV_CONFIG_PATH = join(root, '.env');
  onTestFinished(() => void delete process.env.DOTENV_CONFIG_PATH);
  const { local } = synthForHere(root);
  const schedules = local.schedules.filter(({ message }) => message.job);
  expect(schedules.map(({ expression }) => expression)).toEqual(Array(2).fill('cron(0/5 * * * ? *)'));
  expect(await runTwice({ local })).toEqual({
    a: expect.stringMatching(/tagged/),
    b: expect.stringMatching(/tagged/),
  });
});

test.each(['npm', 'pnpm'])(
  `under %s, native code is the locked version, for each function's architecture`,
  (manager) => {
    const libraries = join(ROOT, 'test/libraries/node_modules');
    const { version } = JSON.parse(readFileSync(join(libraries, 'sharp/package.json'), 'utf8'));
    const root = tempDir(manager);
    const file = (name) => saying(name, `import sharp from 'sharp';`, 'return sharp.versions.sharp');
    writeFiles(root, {
      'package.json': JSON.stringify({ dependencies: { sharp: version } }),
      'lambdas/arm.ts': file('arm64'),
      'lambdas/intel.ts': file('x64'),
    });
    execFileSync(
      manager === 'npm' ? 'npm' : join(libraries, '.bin/pnpm'),
      ['install', '--ignore-scripts', '--prefer-offline'],
      { cwd: root, stdio: 'pipe' },
    );
    symlinkSync(ROOT, join(root, 'node_modules/onetick'));
    const stack = synth(root, { overrides: { x64: { architecture: Architecture.X86_64 } } });
    for (const cpu of ['arm64', 'x64']) {
      const { directory } = stack.functionOf(cpu);
      const addons = filesOf({ directory }).filter((path) => path.endsWith('.node'));
      expect(addons.map((path) => loadsOn(join(directory, path), { os: 'linux', cpu }))).toEqual([true]);
      expect(readdirSync(join(directory, 'node_modules/@img'))).toContain(`sharp-libvips-linux-${cpu}`);
      expect(
        readFileSync(join(directory, `node_modules/@img/sharp-linux-${cpu}/package.json`), 'utf8'),
      ).toContain(`"version": "${version}"`);
    }
  },
);

test('a module that is named only at run time fails with the line that ships it', async () => {
  const root = project({
    'node_modules/driver/package.json': '{ "dependencies": { "helper": "1" } }',
    'node_modules/driver/index.js': `module.exports = require('helper');`,
    'node_modules/helper/package.json': '{}',
    'node_modules/helper/index.js': `module.exports = 'loaded';`,
    'lambdas/a.ts': saying('a', '', `return require(process.env.DRIVER)`),
  });
  const environment = { DRIVER: 'driver' };
  expect((await runTwice(synth(root, { defaults: { environment } }))).a).toContain(
    `bundling: { nodeModules: ['driver'] }`,
  );
  const bundling = { nodeModules: ['driver'] };
  expect(await runTwice(synth(root, { defaults: { environment, bundling } }))).toEqual(
    twice({ a: 'loaded' }),
  );
});

test('files lie beside the job, whose name may come from a variable that only synth has', async () => {
  const root = project({
    'lambdas/reports/daily.sql': 'SELECT 1',
    'templates/mail/body.txt': 'Hello',
    'lambdas/reports/daily.ts': `
      import { readFileSync } from 'node:fs';
      import { job } from 'onetick';
      @job({ name: 'report-' + (process.env.ONLY_AT_SYNTH ?? 'dev'), schedule: '* * * * *', retries: 0 })
      export class Report {
        async run({ log }) { log.info(readFileSync(__dirname + '/daily.sql') + ',' + readFileSync('templates/mail/body.txt')); }
      }`,
  });
  process.env.ONLY_AT_SYNTH = 'prod';
  const [bare, full] = [[], ['daily.sql', 'templates']].map((files) =>
    synth(root, { defaults: { bundling: { files } } }),
  );
  delete process.env.ONLY_AT_SYNTH;
  expect((await runTwice(bare))['report-prod']).toContain(`bundling: { files: ['daily.sql'] }`);
  expect(await runTwice(full)).toEqual(twice({ 'report-prod': 'SELECT 1,Hello' }));
});
