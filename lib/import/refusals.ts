// Why a line of a crontab is not converted.
import { messageOf } from '../basics/errors';
import { quote } from '../basics/input';
import { checkSchedule } from '../schedule/check';
import { isPlainEitherWay } from './convert';
import type { CronLine } from './crontab-lines';
import { programOf, type SimpleCommand } from './shell';
import { isWrapper, textOf } from './tasks';

/** Weekdays and months, each at the index of its number. */
const NAMES = ['sun mon tue wed thu fri sat', '- jan feb mar apr may jun jul aug sep oct nov dec'].map(
  (list) => list.split(' '),
);
/** A gap that a template (Jinja, ERB, Puppet, Chef, autoconf) or an example leaves to be filled. Docker's `{{.Name}}` is not one. */
const PLACEHOLDER =
  /\{\{(?!\s*(\.|json |range |end\b|index ))|\{%|<%|[%#]\{\w|(?<![\w.])@@?[A-Za-z_]+@(?![\w.])|\b__[A-Z][A-Z_]+__\b|(?<![\w"'>])<[A-Za-z][\w -]*\w>(?![^'"]*<\/)|%[A-Z_]{3,}%|%\(\w+\)s|\/path\/to\/|(^| )\.\.\.( |$)/;
const PROSE = /^([A-Z][a-z]+ [a-z]+ [a-z]+|(your[ _-])?commands?([ _-]to[ _-].*|[ _-]here)?$)/;
const DETACHES = /^(setsid|disown|daemon(ize)?|start-stop-daemon|screen|tmux|pm2|forever)$/;

const HOST_PROGRAMS =
  /^(anacron|logrotate|certbot|acme\.sh|ntpdate|ntpd|chronyc|hwclock|sessionclean|fstrim|shutdown|reboot|poweroff|systemctl|service|journalctl|apt(-get)?|yum|dnf|apk|snap|unattended-upgrades?|freshclam|updatedb|tmpwatch|tmpreaper|sysctl|zpool|zfs|btrfs|mdadm|smartctl|sa[12]|debian-sa1|e2scrub_all)$/;
/** Where packages of the system keep their programs. An admin's own are in /usr/local, /opt or /srv. */
const SYSTEM_PROGRAM =
  /^\/(usr\/)?(sbin|lib\w*|share)\/(?!sendmail|.*\/bin\/)|^\/etc\/(init\.d|cron\.\w+|periodic)\//;
/** Paths that differ from host to host. */
const HOST_PATH = /^\/(proc\/(?!\w+\/fd)|sys\b|run\/systemd|dev\/(?!null|std|u?random|zero|fd|tcp))/;
const HOST_FILES = /^\/((var\/)?tmp|var\/(log|cache|spool))(\/\*?)?$/;

export function whyLeft(entry: CronLine, zone: string): string | undefined {
  return whyScheduleIsLeft(entry, zone) ?? whyCommandIsLeft(entry);
}

function whyScheduleIsLeft({ schedule, moreFields }: CronLine, zone: string): string | undefined {
  if (schedule.toLowerCase() === '@reboot') return '@reboot has no due time, and belongs to its host';
  if (moreFields > 0)
    return (
      `it has ${5 + moreFields} fields. supercronic reads seven as seconds to year, and six as minutes to year; others start six with seconds. ` +
      'Write it with five for a command, or with seconds first for addHttp or a job class'
    );
  const valueOfName = (text: string): number =>
    Math.max(Number(text) || 0, ...NAMES.map((names) => names.indexOf(text.toLowerCase().slice(0, 3))));
  const backwards = [...schedule.matchAll(/(\w+)-(\w+)/g)].find(
    ([, from = '', to = '']) => valueOfName(from) > valueOfName(to),
  );
  if (backwards)
    return `crons disagree on a range that runs backwards, such as ${backwards[0]}, and some never run it. If it is to run, write it as a list`;
  if (schedule.includes('~')) return 'cron picks its time at random. Choose one';
  if (/[?#]|\d[LW]|\sL(\s|$)/i.test(schedule))
    return 'most crons do not know ?, #, L or W. If yours does, declare the job with addCommand';
  return whyRefused(schedule, zone);
}

/** Why synth would refuse this schedule. */
export function whyRefused(schedule: string, zone: string): string | undefined {
  try {
    checkSchedule(schedule, zone, 0);
    return undefined;
  } catch (error) {
    return `schedule ${quote(schedule)}: ${messageOf(error).replace(/\.$/, '')}`;
  }
}

function whyCommandIsLeft(entry: CronLine): string | undefined {
  const { command, input, variables, tasks } = entry;
  const { isValid, hasBackground } = entry.shell;
  const values = tasks.flatMap(({ words }) =>
    words.flatMap((word) => word.variables.map((name) => variables.get(name))),
  );
  if (/\bonetick\s+exec\b/.test(command)) return 'it uses onetick already';
  if ([command + input, ...values].some((text) => PLACEHOLDER.test(text ?? '')))
    return 'it seems to be a template. Import the crontab that is made from it';
  if (input !== '' && (!isValid || !isPlainEitherWay(entry)))
    return `most crons end the command at its %, and BusyBox does not. If that is part of the command, write \\%, or move the line into a script`;
  if (!isValid || PROSE.test(command.trim()) || /^(?![\w./~$[:"'`(\\{!<>])/.test(command))
    return 'it is no shell command';
  const isWatchdog = /^\W*(pgrep|pidof|ps)\b.*\|\|/.test(command);
  if (hasBackground || isWatchdog || tasks.some((task) => DETACHES.test(programOf(task))))
    return 'it leaves a process running, which onetick would stop';
  if (tasks.some((task) => !isWrapper(task) && isUpkeep(task, entry)))
    return `it seems to look after its own host, so every host must run it. If one is enough, declare it with addCommand`;
  return undefined;
}

function isUpkeep(task: SimpleCommand, { user }: CronLine): boolean {
  const [path = '', ...args] = task.words.map(textOf);
  const program = programOf(task);
  const paths = [...args, ...task.redirects.map((each) => each.replace(/^\S*?[<>]+\s*/, ''))];
  if (program === 'run-parts') return args.some((arg) => arg.startsWith('/etc/'));
  if (program === 'docker') return args.includes('prune');
  const isGuard = /^(\[|test)$/.test(program) && args.some((arg) => SYSTEM_PROGRAM.test(arg));
  const isCleaning =
    /^(find|rm|truncate)$/.test(program) &&
    args.some((arg) => HOST_FILES.test(arg) || /^(\/var)?\/tmp\//.test(arg));
  return (
    HOST_PROGRAMS.test(program) ||
    SYSTEM_PROGRAM.test(path) ||
    paths.some((each) => HOST_PATH.test(each)) ||
    (isGuard && user === 'root') ||
    isCleaning
  );
}
