import { execFileSync } from 'node:child_process';
import { source as axe } from 'axe-core';
import { chromium } from 'playwright-core';
import { startCli } from './cli';
import { until } from './wait';

/** The whole browser would start its own toolbar and menus for each page, though nobody sees them. */
export function launchBrowser() {
  return chromium.launch({
    executablePath:
      process.env.CHROMIUM ?? execFileSync('which', ['chromium-headless-shell'], { encoding: 'utf8' }).trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-first-run',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
}

/** `onetick ui`, which signs its requests as `ui`. */
export async function startUi(endpoint, table, ...flags) {
  const ui = startCli(['ui', '--table', table, ...flags], {
    env: { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: 'ui' },
  });

  return { child: ui.child, url: await until(() => /http:\/\/127\.0\.0\.1:\d+/.exec(ui.stdout)?.[0]) };
}

/** What axe finds, by all its rules. */
export async function accessibilityFaults(page) {
  await page.evaluate(axe);
  const { violations } = await page.evaluate('axe.run()');
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}
