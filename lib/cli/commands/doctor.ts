import { examine, type Result } from '../../doctor/doctor';
import { EXIT } from '../exit';
import { printJson, say } from '../output';
import { type ReportOptions, resolveTarget } from '../target';

export async function doctor(options: ReportOptions & { alert?: boolean }): Promise<number> {
  const backend = await resolveTarget(options);
  const findings = await examine(backend, options);
  const count = (wanted: Result['status']): number =>
    findings.filter(({ status }) => status === wanted).length;
  if (options.json) {
    printJson({ table: backend.table.name, findings });
  } else {
    const isShared = new Set(findings.flatMap(({ stack }) => stack ?? [])).size > 1;
    for (const { status, check, stack, message, remedy } of findings) {
      say(`${status.padEnd(8)} ${isShared && stack ? `${stack} ` : ''}${check}: ${message}`);
      if (remedy) say(`         ${remedy}`);
    }
    say(`${count('problem')} problem(s), and ${count('unseen')} check(s) that could not be made.`);
  }
  if (count('problem') > 0) return EXIT.unhealthy;
  return count('unseen') > 0 ? EXIT.denied : EXIT.ok;
}
