import { afterAll, expect } from 'vitest';
import './offline';
import { removeScratch } from './project';

// CDK's template validator takes two thirds of a small synth, so only the tests that are about templates run it.
if (!/test\/(cdk\/|system\/(deploy|package))/.test(expect.getState().testPath))
  process.env.CDK_VALIDATION = 'false';

afterAll(removeScratch);
