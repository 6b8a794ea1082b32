import { HOUR, MINUTE, SECOND } from '../../lib/basics/time';
import { wakeMessage } from '../../lib/core/messages';
import { failed } from '../../lib/core/retry';

/** What moto lacks: tasks that are slow to appear and to stop, forgotten tokens, and lost replies and events. */
export class Ecs {
  tasks = [];
  /** With 0 it is a service such as Batch, which starts work for every request. */
  tokenMs = HOUR;
  /** A task's length and exit code. */
  behave = () => {
    const { dice, faults } = this.world;
    return Object.keys(faults).length === 0
      ? [SECOND, 0]
      : [dice.next() ** 2 * 3 * MINUTE, this.world.happens('badJob') ? 1 : 0];
  };
  onStart = (_task) => {};

  constructor(private readonly world) {}

  serviceFor(process) {
    const { world } = this;
    const { time, dice } = world;
    const call =
      (work, stranding = 'strandedRequest') =>
      async (request, ...rest) => {
        const perform = () => work(JSON.parse(request), ...rest);
        await process.clock.sleep(dice.between(5, 200));
        if (world.faults.ecsDown || world.happens('throttle')) throw new Error('Throttled');
        if (world.happens(stranding)) {
          time.after(dice.between(SECOND, 4 * MINUTE), perform);
          throw new Error('The request timed out');
        }
        const reply = perform();
        if (world.happens('crash')) process.end(new Error('Crashed'));
        await process.clock.sleep(5);
        if (world.happens('lostReply') || world.faults.ecsMute) throw new Error('The connection was reset');
        return reply;
      };
    const visible = (matches) =>
      this.tasks.find((task) => matches(task) && time.now >= task.visibleAt && !this.isForgotten(task));
    return {
      limits: { tokenMs: this.tokenMs, memoryMs: HOUR },
      requestFor: (_, name, briefing) => ({ name, input: JSON.stringify(briefing) }),
      start: call((request) => this.start(request), 'strandedStart'),
      find: call(({ name }) => visible((task) => task.name === name)?.arn),
      describe: call((_, arn) => {
        const task = visible((each) => each.arn === arn);
        return task ? (time.now >= task.endVisibleAt ? task.result : 'running') : 'missing';
      }),
      stop: call((_, arn) => {
        const task = this.tasks.find((each) => each.arn === arn);
        time.after(world.happens('slowStore') ? 2 * MINUTE : dice.between(SECOND, 30 * SECOND), () =>
          this.end(task, { kind: 'cancelled' }),
        );
      }),
    };
  }

  isForgotten({ to }) {
    return this.world.time.now > to + HOUR;
  }

  start({ name, input }) {
    const { world } = this;
    const { time, dice } = world;
    const known = this.tasks.find((task) => task.name === name && !this.isForgotten(task));
    if (known && this.tokenMs > 0) return { arn: known.arn };
    if (world.happens('noCapacity')) return { refusal: 'ECS started no task: RESOURCE:MEMORY' };
    const visibleAt = time.now + (world.happens('late') ? dice.between(0, 40 * SECOND) : 0);
    const task = {
      ...JSON.parse(input),
      name,
      arn: `arn:task/${this.tasks.length}`,
      from: time.now,
      visibleAt,
    };
    this.tasks.push(task);
    this.onStart(task);
    const [ms, exitCode] = this.behave(task);
    time.after(ms, () =>
      this.end(
        task,
        exitCode === 0 ? { kind: 'succeeded' } : failed('failed', `Exited with code ${exitCode}.`),
      ),
    );
    return { arn: task.arn };
  }

  end(task, result) {
    const { world } = this;
    if (task.to !== undefined) return;
    const { now } = world.time;
    Object.assign(task, {
      to: now,
      endVisibleAt: now + world.dice.between(0, 2500),
      result: { ...result, work: { arn: task.arn } },
    });
    if (!world.happens('lostWake'))
      world.time.after(world.deliveryMs(500), () =>
        world.send(task.job, { ...wakeMessage(task.job, 0), workEnded: true }),
      );
  }
}
