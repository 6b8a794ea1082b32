import { execFileSync } from 'node:child_process';

/** Tests of the command line run the built package. */
export default function build() {
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
