import { describe, expect, test } from 'vitest';
import { jobFile, project } from '../support/project';
import { synth } from '../support/synth';

describe('the size of a stack', () => {
  const withJobs = (count) =>
    synth(
      project(
        Object.fromEntries(
          Array.from({ length: count }, (_, index) => [
            `lambdas/${index}.ts`,
            jobFile(`a-job-with-a-longish-name-${index}`),
          ]),
        ),
      ),
    );

  test(`95 jobs fit in CloudFormation's and CloudWatch's limits`, () => {
    const { template, jobs } = withJobs(95);
    expect(Object.keys(template.Resources).length).toBeLessThanOrEqual(500);
    expect(JSON.stringify(template, null, 1).length).toBeLessThan(1_000_000);
    expect(jobs.alarms.length).toBeLessThanOrEqual(100);
  });

  test('past the limit, synth says how many fit', () => {
    expect(() => withJobs(100)).toThrow(/100 jobs bring this stack to \d+ resources.*At most 95 of them fit/);
  });
});
