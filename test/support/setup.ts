import { afterAll, expect } from 'vitest';
import './offline';
import { removeScratch } from './project';

const { testPath } = expect.getState();

// CDK's template validator takes two thirds of a small synth, so only the tests that are about templates run it.
if (!/test\/(cdk\/|system\/(deploy|package))/.test(testPath)) process.env.CDK_VALIDATION = 'false';

// Node 20 reads these as each process starts, which triples the cost of a start. Only the tests that reach a registry need them.
if (!/test\/(bundle\/|system\/package)/.test(testPath)) delete process.env.NODE_EXTRA_CA_CERTS;

// With no time limit, since that says nothing about onetick: some tests leave a gigabyte of small files.
afterAll(removeScratch, 0);
