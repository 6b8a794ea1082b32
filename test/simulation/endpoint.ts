import { SECOND } from '../../lib/basics/time';

/** The user's app. It works on whether or not its caller is still there. */
export class Endpoint {
  calls = [];
  /** How long a call takes, how it is answered, and when its connection breaks. */
  behave = (_call) => ({ ms: SECOND, status: 200, headers: {}, breaksAfterMs: undefined });

  constructor(private readonly world) {}

  sendFor(process) {
    const { time } = this.world;
    return ({ headers }, signal, onConnect) =>
      process.whileAlive(
        new Promise((resolve, reject) => {
          const call = { ...recordOf(headers), from: time.now };
          const {
            ms,
            status = 200,
            headers: reply = {},
            breaksAfterMs,
            answersAfterMs = ms,
            crashesCaller,
          } = this.behave(call);
          if (ms === undefined) return reject(new Error('connect ECONNREFUSED'));
          onConnect();
          this.calls.push(Object.assign(call, { to: time.now + ms, isDone: status === 200 }));
          if (crashesCaller) process.end(new Error('Crashed'));
          signal.addEventListener('abort', () => reject(new Error('aborted')));
          if (breaksAfterMs < ms) time.after(breaksAfterMs, () => reject(new Error('socket hang up')));
          time.after(answersAfterMs, () =>
            resolve({ status, headers: reply, body: Buffer.from(''), waitedMs: answersAfterMs }),
          );
        }),
      );
  }
}

function recordOf(headers) {
  return {
    job: headers['onetick-job'],
    key: headers['onetick-key'],
    tick: headers['onetick-tick'],
    fence: Number(headers['onetick-fence']),
    idempotencyKey: headers['idempotency-key'],
    window: { from: headers['onetick-window-from'] ?? null, to: headers['onetick-window-to'] },
  };
}
