import { execFileSync } from 'node:child_process';

/** Tests of the command line run the built package. CI builds and packs it once, for several runs side by side. */
export default function build() {
  if (!process.env.ONETICK_TEST_TARBALL)
    execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
