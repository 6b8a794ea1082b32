import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { awaitFor, monotonicMs, systemClock } from '../basics/clock';
import { signalGroup, signalProcess } from './group';
import {
  findMarked,
  hasMark,
  killMarkedScript,
  lastPid,
  markedCommand,
  newMark,
  type ProcessInfo,
} from './marks';

const SHELL = '/bin/sh';
/** No machine uses up all its pids this fast. So a young tree's processes all have pids above its root's. */
const PID_CYCLE_MS = 1000;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Set if it could not be started. */
  error?: Error;
}

/** A child process and all that it starts. None of them outlives this process. */
export class ProcessTree {
  readonly root: ChildProcess;
  readonly exited: Promise<Exit>;
  exit?: Exit;
  private readonly mark = newMark();
  private readonly startedMs = monotonicMs();
  private readonly guard: ChildProcess;
  /** The machine's last pid when the root was last found to be alone. */
  private aloneAt?: string;

  constructor(argv: string[], options: Pick<SpawnOptions, 'cwd' | 'env' | 'stdio'>) {
    this.root = spawn(SHELL, markedCommand(this.mark, argv), { ...options, detached: true });
    this.exited = new Promise<Exit>((resolve) => {
      this.root.on('error', (error) => resolve({ code: null, signal: null, error }));
      this.root.on('exit', (code, signal) => resolve({ code, signal }));
    }).then((exit) => {
      this.exit = exit;
      return exit;
    });
    this.guard = startGuard(this.root.pid, this.mark);
  }

  /** Those that are running now. `undefined` where the system cannot tell. */
  descendants(): ProcessInfo[] | undefined {
    const { pid = 0 } = this.root;
    const at = lastPid();
    if (at !== undefined && at === this.aloneAt) return [];
    if (!this.exit && !hasMark(pid, this.mark)) return undefined;
    const hasNotWrapped = Number(at) >= pid && monotonicMs() - this.startedMs < PID_CYCLE_MS;
    const found = findMarked(this.mark, hasNotWrapped ? pid : 0).filter((each) => each.pid !== pid);
    if (found.length === 0) this.aloneAt = at;
    return found;
  }

  /** Resolves once all are dead, or else after this long, to those that are not. */
  async kill(withinMs: number): Promise<ProcessInfo[]> {
    const giveUpMs = monotonicMs() + withinMs;
    for (let pauseMs = 2; ; pauseMs = Math.min(2 * pauseMs, 100)) {
      signalGroup(this.root.pid, 'SIGKILL');
      const hadExited = this.exit !== undefined;
      const alive = findMarked(this.mark);
      for (const { pid } of alive) signalProcess(pid, 'SIGKILL');
      if (hadExited && alive.length === 0) {
        this.guard.kill('SIGKILL');
        return [];
      }
      if (monotonicMs() >= giveUpMs)
        return alive.length > 0 ? alive : [{ pid: this.root.pid ?? 0, name: 'node' }];
      await (hadExited ? systemClock.sleep(pauseMs) : awaitFor(systemClock, 100, this.exited));
    }
  }
}

/** A shell that kills the tree when its input closes, which is when this process has died. */
function startGuard(pid: number | undefined, mark: number): ChildProcess {
  // It sheds any mark of its own, or an outer tree's end would kill it before it had acted.
  const script = `ulimit -S -m unlimited; read _; ${pid ? `kill -9 -${pid};` : ''} ${killMarkedScript(mark)}`;
  const env = { PATH: '/usr/bin:/bin' };
  return spawn(SHELL, ['-c', script], { env, detached: true, stdio: ['pipe', 'ignore', 'ignore'] }).on(
    'error',
    () => {},
  );
}
