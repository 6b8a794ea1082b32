import { Command, CommanderError, Option } from 'commander';
import { InputError } from '../basics/errors';
import { explain } from '../client/faults';
import { DEFAULT_LEASE } from '../locks/renewed-lock';
import { oneGroup } from './arguments';
import { EXIT, EXIT_BY_FAULT } from './exit';
import { warn } from './output';

const VERSION: string = require('onetick/package.json').version;
const TIME = 'a date or time (2027-01-31 09:00), or a time ago (6h)';
const UNHONOURED_FLOCK_FLAGS = [
  '-s, --shared',
  '-u, --unlock',
  '-F, --no-fork',
  '--fcntl',
  '--start',
  '--length',
];

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** Loads a command's file only when it runs, so that `exec` starts fast. A command that returns no exit code has worked. */
function lazily<Name extends string>(
  name: Name,
  load: () => Promise<Record<Name, (...args: never[]) => unknown>>,
): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const { [name]: command } = await load();
    process.exitCode = (await command(...(args as never[]))) as number | undefined;
  };
}

function createProgram(): Command {
  const program = new Command('onetick')
    .description(
      'Scheduled jobs on AWS that never overlap, never run a tick twice, and never drop one in silence.',
    )
    .version(VERSION)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text) => text.trimEnd().split('\n').map(warn) })
    .exitOverride();

  const targeted = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .optionsGroup('Deployment:')
      .option('--stack <name>', 'the CloudFormation stack')
      .option('--table <name>', 'the table (default: $ONETICK_TABLE)')
      .option('--dev', 'the `onetick dev` that is running in this folder')
      .option('--profile <name>', 'the AWS profile')
      .option('--region <name>', 'the AWS region')
      .option('--endpoint <url>', 'the endpoint for all AWS calls')
      .optionsGroup('Options:');
  const local = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .option('--env-file <path>', 'variables for the jobs, where the template cannot be resolved locally')
      .option('--endpoint <url>', 'a DynamoDB engine to use in place of the embedded one')
      .option('--stack <name>', 'the stack to run, if several have tables of their own')
      .option(
        '-a, --app <command>',
        'the CDK app, or a folder that it was synthesised to (default: from cdk.json)',
      )
      .option('-c, --context <key=value>', 'CDK context; may be repeated', collect)
      .option('--inspect-port <number>', `the debugger's port`, '9229')
      .option('--verbose', 'show debug lines too');
  const reporting = (usage: string, description: string): Command =>
    targeted(usage, description).option('--json', 'print JSON');

  program
    .command('init')
    .description('add a first job and its test to a CDK app')
    .option('--directory <path>', 'where the jobs go', 'lambdas')
    .action(lazily('init', () => import('./commands/init.js')));
  program
    .command('outbox-sql')
    .description('print the migration that lets PostgreSQL transactions schedule items')
    .action(async () => void process.stdout.write((await import('../outbox/migration.js')).MIGRATION));
  local('dev', 'synthesise the CDK app, and run its jobs on this machine')
    .option('--every <duration>', 'fire every schedule at this pace, such as 2s')
    .option('--for <duration>', 'stop after this long')
    .option('--fresh', 'forget the items, windows and history of the last time')
    .option('--inspect <job>', `have this job's runs wait for a debugger, with no timeout`)
    .option('--port <number>', 'for the status page; 0 takes a free one', '0')
    .option('--no-watch', 'do not reload when files change')
    .action(lazily('dev', () => import('./commands/dev.js')));
  local('invoke <job>', 'run one job or one item on this machine, and exit by its outcome')
    .option('--tick <time>', 'the time that it was due (default: the latest)')
    .option('--input <json>', `in place of the job's own input`)
    .option('--item <json>', 'call `each` with this item, in place of `run`')
    .option('--key <key>', `the item's key`)
    .option('--inspect', 'wait for a debugger, with no timeout')
    .action(lazily('invoke', () => import('./commands/invoke.js')));

  reporting('status [job]', 'show health, holders, backlogs and next ticks').action(
    lazily('status', () => import('./commands/status.js')),
  );
  reporting('doctor', 'check a deployment and its account, and say what to mend')
    .option('--alert', 'send a test message down every channel')
    .action(lazily('doctor', () => import('./commands/doctor.js')));
  reporting('history <job>', 'list outcomes, newest tick first')
    .option('--outcome <list>', 'only these outcomes or skip reasons, such as failed,overlap', collect)
    .option('--from <time>', TIME)
    .option('--to <time>', TIME)
    .option('--tick <tick>', 'only this tick')
    .option('--items', `list the open items, or with --tick, that run's items`)
    .addOption(new Option('--bodies', `with each item's own JSON`).implies({ items: true }))
    .option('--actions', 'list what people have asked of the job, and who')
    .option('--limit <number>', 'how many to show', '50')
    .action(lazily('history', () => import('./commands/history.js')));
  reporting('logs <job>', `show a job's log lines`)
    .option('--tick <tick>', 'only this tick, as `history` prints it')
    .option('--from <time>', TIME, '1h')
    .option('--key <key>', 'only the items with this key')
    .option('-f, --follow', 'keep printing new lines')
    .action(lazily('logs', () => import('./commands/history.js')));
  reporting('next <job-or-expression>', 'show a schedule in words, and its coming ticks')
    .option('--timezone <zone>', 'the zone of an expression (default: UTC)')
    .option('--start-at <time>', 'the startAt of an expression')
    .option('--end-at <time>', 'the endAt of an expression')
    .option('--from <time>', 'start here rather than now')
    .option('--count <number>', 'how many ticks', '5')
    .action(lazily('next', () => import('./commands/next.js')));
  reporting('run <job>', 'run a job now, through its lease')
    .option('--input <json>', `in place of the job's own input; such a run leaves the job's window as it is`)
    .option('--failed', 'redo the open items')
    .option('--key <key>', 'redo this open item; may be repeated', collect)
    .option('--rerun', 'with --key: run the item again though it has succeeded')
    .option('--tick <tick>', 'only the items that this run listed')
    .option('--idempotency-key <text>', 'requests with one key make one run')
    .option('--wait', 'wait for the outcome, and print its result')
    .action(lazily('run', () => import('./commands/run.js')));
  reporting('schedule <job>', 'have a job run an item: now, once later, or again and again')
    .requiredOption('--key <key>', 'names the item, and replaces what that key had', collect)
    .option('--group <group>', `such as its tenant (default: the key's last)`, oneGroup)
    .option('--item <json>', 'what `each` gets (default: the item that is pending)')
    .option('--at <time>', 'once, at this date and time')
    .option('--in <duration>', 'once, this long from now')
    .option('--schedule <expression>', 'again and again; may be repeated', collect)
    .option('--timezone <zone>', `of --at or --schedule (default: the pending item's, or the job's)`)
    .option('--start-at <time>', 'with --schedule: no tick before this')
    .option('--idempotency-key <key>', 'calls with one such key are one call')
    .action(lazily('schedule', () => import('./commands/schedule.js')));
  reporting('unschedule <job>', 'take away what is scheduled for a key, or for a group')
    .option('--key <key>', 'may be repeated', collect)
    .option('--group <group>', 'every key of this group', oneGroup)
    .action(lazily('unschedule', () => import('./commands/schedule.js')));
  reporting('schedules <job>', 'list scheduled items, earliest first')
    .option('--key <key>', 'only this key, with its latest outcomes; may be repeated', collect)
    .option('--group <group>', `only this group's keys`, oneGroup)
    .option('--bodies', `with each item's own JSON`)
    .option('--limit <number>', 'how many to show', '50')
    .action(lazily('schedules', () => import('./commands/schedules.js')));
  reporting('forget <job>', 'unschedule keys or a group, and erase all that is stored of them')
    .option('--key <key>', 'may be repeated', collect)
    .option('--group <group>', 'every key of this group', oneGroup)
    .action(lazily('forget', () => import('./commands/schedule.js')));
  reporting('dismiss <job>', 'give up open items')
    .option('--key <key>', 'this item; may be repeated', collect)
    .option('--all', 'every open item')
    .option('--skipped', 'the time that is left to do of every key that was skipped')
    .action(lazily('dismiss', () => import('./commands/operate.js')));
  reporting('pause [job]', `skip a job's ticks until it is resumed`)
    .option('--all', 'every job')
    .option('--for <duration>', 'resume by itself after this long')
    .option('--reason <text>', 'shown in status, and on every skip')
    .action(lazily('pause', () => import('./commands/operate.js')));
  reporting('resume [job]', 'end a pause, or start afresh a job that is suspended')
    .option('--all', 'every job that `pause --all` paused')
    .action(lazily('resume', () => import('./commands/operate.js')));
  reporting('cancel <job>', 'stop the open run, and scheduled items that are under way')
    .option('--force', 'free a job whose work cannot be seen, once you know that it has ended')
    .option('--waiting', 'cancel the waiting ticks, and the scheduled items that are due, instead')
    .action(lazily('cancel', () => import('./commands/operate.js')));
  reporting('backfill <job>', 'run past ticks, each with its own period')
    .requiredOption('--from <time>', TIME)
    .requiredOption('--to <time>', 'as --from; both ends are included')
    .option('--covered', 'include ticks whose time a later run has covered')
    .option('--rerun', 'include those, and ticks that have succeeded')
    .option('--dry-run', 'only list the ticks')
    .action(lazily('backfill', () => import('./commands/run.js')));
  reporting('locks', 'show named locks, their holders and who was turned away').action(
    lazily('locks', () => import('./commands/status.js')),
  );
  targeted('ui', 'serve the status page on loopback')
    .option('--operate', 'show the buttons that run, pause and cancel; without it the page is read-only')
    .option('--port <number>', '0 takes a free one', '0')
    .action(lazily('ui', () => import('./commands/ui.js')));
  defineExec(targeted('exec [lock] [command...]', `run a command under a named lock, or as a job's tick`));
  program
    .command('import <file>')
    .description(`print a crontab or a vercel.json as the lines of a stack; - reads standard input`)
    .option('--timezone <zone>', `the zone of the crontab's host`)
    .option('--system', 'each line names a user, as in /etc/crontab')
    .option('--no-system', `the file is one user's crontab`)
    .option('--url <origin>', `for vercel.json: the app's address`)
    .option('--table <name>', 'for the new crontab: the deployed table')
    .option('--region <name>', 'for the new crontab: its region')
    .option('--only <part>', 'print only the stack or the crontab')
    .option('--json', 'print JSON')
    .action(lazily('importFile', () => import('./commands/import.js')));
  targeted('merge <former-table>', `copy a stack's former table into the one that it now shares`)
    .option('--as <old=new>', 'for a job that had to take a new name; may be repeated', collect)
    .action(lazily('merge', () => import('./commands/merge.js')));
  return program;
}

function defineExec(command: Command): void {
  command
    .usage('[options] <lock> [--] <command...>\n       onetick exec [options] --job <name> -- <command...>')
    .passThroughOptions()
    .version(VERSION)
    .option('--job <name>', 'run the current tick of this job from addCommand, unless another host does')
    .option('--now', 'with --job: make a manual run')
    .option('-n, --nonblock', 'fail rather than wait')
    .option('-w, --wait <seconds>', 'wait this long at most')
    .option('-E, --conflict-exit-code <code>', 'the exit code when the lock is busy (default: 1)')
    .option('-c, --command <string>', 'run one string through $SHELL')
    .option('-o, --close', 'do not hold the lock for processes that the command leaves behind')
    .option('-x, --exclusive', 'accepted: every lock is exclusive')
    .option('--verbose', 'say what happens, on stderr')
    .option('--max-runtime <duration>', 'stop the command after this long')
    .option('--lease <duration>', 'how long the lock outlives a dead host, less a 10 s margin', DEFAULT_LEASE)
    .option('--schedule <cron>', 'claim the current tick too, so that only one host runs it')
    .option('--timezone <zone>', `the zone of --schedule (default: this host's)`)
    .option('--id <name>', 'tells apart commands that share a lock and a schedule')
    .addOption(new Option('--nb, --nonblocking').implies({ nonblock: true }).hideHelp())
    .addOption(new Option('--timeout <seconds>').hideHelp())
    .addOption(new Option('-e').hideHelp())
    .action(lazily('exec', () => import('./commands/exec.js')));
  for (const flags of UNHONOURED_FLOCK_FLAGS) {
    const option = new Option(flags).hideHelp();
    command.addOption(option).on(`option:${option.name()}`, () => {
      throw new InputError(
        `flock's ${flags} is not supported: a lock here is exclusive, and is held for one whole command.`,
      );
    });
  }
}

export async function main(argv: string[]): Promise<void> {
  // On Node 20 the SDK warns at every start, and cron would mail that.
  process.removeAllListeners('warning');
  // With nowhere to complain, the work must still be finished.
  process.stderr.on('error', () => {});
  // As in `onetick history | head`.
  process.stdout.on('error', () => process.exit());
  process.on('uncaughtException', (error) => process.exit(complain(error)));
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    process.exitCode = complain(error);
  }
}

/** Says what went wrong, unless commander has, and returns the exit code for it. */
function complain(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const { kind, message } = explain(error);
  const text = `onetick: ${message}`;
  for (const line of kind === 'bug' ? text.split('\n') : [text]) warn(line);
  return EXIT_BY_FAULT[kind];
}
