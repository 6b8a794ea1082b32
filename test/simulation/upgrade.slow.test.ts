import { expect, test } from 'vitest';
import { releasedModules } from '../support/released';
import { simulate } from './simulate';

const STORE = ['store/job-item', 'store/lock-item'];

test.each([
  ['0.1.0', ['runtime/wrapper', 'runtime/sweeper', 'runtime/renewed-lock']],
  ['0.2.0', ['wrapper/wrapper', 'sweeper/sweeper', 'locks/renewed-lock']],
])(
  'every promise holds through a deploy over release %s, at any moment',
  async (version, paths) => {
    const released = { ...releasedModules(version, ...paths, ...STORE), version };
    for (let seed = 1; seed <= 400; seed++) {
      const { broken } = await simulate(seed, released);
      expect(broken, `seed ${seed}`).toEqual([]);
    }
  },
  600_000,
);
