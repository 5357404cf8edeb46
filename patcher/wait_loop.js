// The wait loop. It goes into mcode's bundle at the head of `withLLMRetry`, here called `stock`.
//
// A round is one call of `stock`. When a round fails for a reason that passes, before any text or
// tool call, the loop sleeps and starts another. Every other ending is handed on as it came.
// `config` holds the policy and the contents of rules.toml.
// biome-ignore lint/correctness/noUnusedVariables: spans.py wraps this file in a call
function createWaitLoop(stock, config) {
  const fs = process.getBuiltinModule("node:fs");
  const timers = process.getBuiltinModule("node:timers/promises");
  const channels = process.getBuiltinModule("node:diagnostics_channel");
  const { randomUUID } = process.getBuiltinModule("node:crypto");
  const { AsyncLocalStorage } = process.getBuiltinModule("node:async_hooks");

  const UNIT_MS = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
  const FIRST_DELAY_MS = 1500;
  const STEADY_DELAY_MS = 50_500; // the fastest pace that keeps six hours under 450 requests
  const POLL_MS = 5 * UNIT_MS.m; // before a named reset, only to notice a top-up
  const TRUSTED_RESETS = 3; // after this many that did not come true, back off as well
  const ASLEEP_GAP_MS = 2 * UNIT_MS.m;
  const WAKE_DELAY_MS = 11_000; // mcode checks every 10 s that no other process has taken the session
  const PROGRESS_MS = 3 * UNIT_MS.m;
  const JOURNAL_BYTES = 512 * 1024;
  const JOURNAL_UPDATES = 20;

  // For anything whose failure must not touch the turn.
  function quietly(action) {
    try {
      const result = action();
      return result instanceof Promise ? result.catch(() => {}) : result;
    } catch {
      return undefined;
    }
  }

  // "7m12s", "9.8 seconds", "1 hour and 5 minutes"
  const DURATION_PART = /(\d+(?:\.\d+)?) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)(?![a-z])/gi;
  const DURATION = `(?:${DURATION_PART.source}(?:,? (?:and )?)?)+`;
  function durationMs(text) {
    if (text === "0") return 0;
    if (!new RegExp(`^${DURATION}$`, "i").test(text)) return undefined;
    let total = 0;
    for (const [, count, unit] of text.toLowerCase().matchAll(DURATION_PART)) {
      total += count * UNIT_MS[/^(ms|mil)/.test(unit) ? "ms" : unit[0]];
    }
    return total;
  }

  const budgetText = process.env.MCODE_RETRY_BUDGET?.trim();
  const budgetMs = durationMs(budgetText ?? "") ?? config.budgetMs;
  const skipNames = process.env.MCODE_RETRY_SKIP?.toLowerCase().replaceAll("-", "_").match(/\w+/g);
  const skipChoices = [...Object.keys(config.kinds), "none"];
  const skipIsValid = skipNames?.every((name) => skipChoices.includes(name));
  const skipped = skipIsValid ? skipNames : config.skip;

  // ---- What the provider answered ----

  // mcode's errors drop the headers, and on some routes the status, so watch its HTTP client.
  const currentAttempt = new AsyncLocalStorage();
  const attemptOf = new WeakMap();
  const reached = new Set();
  function watchRequests(channel, listener) {
    channels.subscribe(`undici:request:${channel}`, (message) => quietly(() => listener(message)));
  }
  watchRequests("create", ({ request }) => {
    const attempt = currentAttempt.getStore();
    if (!attempt || request.method !== "POST") return;
    // The path tells the model's request from a token refresh.
    if (request.path.includes(new URL(attempt.baseUrl).pathname)) attemptOf.set(request, attempt);
  });
  watchRequests("bodySent", ({ request }) => {
    if (attemptOf.has(request)) attemptOf.get(request).sent = true;
  });
  watchRequests("headers", ({ request, response }) => {
    const attempt = attemptOf.get(request);
    if (!attempt) return;
    reached.add(attempt.baseUrl);
    attempt.status = response.statusCode;
    attempt.rawHeaders = response.headers;
  });

  function headersOf({ rawHeaders = [] }) {
    const flat = Array.isArray(rawHeaders) ? rawHeaders : Object.entries(rawHeaders).flat();
    const headers = new Map();
    for (let i = 0; i < flat.length; i += 2) headers.set(`${flat[i]}`.toLowerCase(), `${flat[i + 1]}`.trim());
    return headers;
  }

  // A header's value is a count of seconds, a Unix time, a duration or a date.
  function headerTime(value, now) {
    if (!/^\d+(\.\d+)?$/.test(value)) return /:\d\d/.test(value) ? Date.parse(value) : now + durationMs(value);
    if (value >= 1e12) return Number(value);
    return value >= 1e9 ? value * 1e3 : now + value * 1e3;
  }

  const RESET_DATE =
    /(?:reset|until|again|access|earliest|\u91cd\u7f6e|\u6062\u590d)[^\d]{0,30}(\d{4}-\d\d-\d\d)(?:T| | at )(\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:(?:UTC|GMT)? ?([+-]\d\d?):?(\d\d)?|Z|UTC|GMT)/i;
  const RESET_DELAY = new RegExp(`(?:(?:again|retry|resets?) (?:in|after)|retryDelay\\W+) ?(${DURATION})`, "i");

  // When the provider says that it will be back, if it does.
  function namedReset(message, headers, kind) {
    const now = Date.now();
    const ahead = (times) => times.filter((time) => time >= now);
    const [, day, clock, hours = "0", minutes = "0"] = RESET_DATE.exec(message) ?? [];
    const offsetMs = hours * UNIT_MS.h + (hours[0] === "-" ? -minutes : minutes) * UNIT_MS.m;
    const stated = ahead([
      now + Number(headers.get("retry-after-ms")),
      headerTime(headers.get("retry-after") ?? "", now),
      now + durationMs(RESET_DELAY.exec(message)?.[1] ?? ""),
      day && Date.parse(`${day}T${clock}Z`) - offsetMs,
    ]);
    // A spent quota lasts until the latest of them. Other errors may name a date that is not theirs.
    if (stated.length) return { resetAt: kind === "quota" ? Math.max(...stated) : stated[0] };
    if (kind !== "quota" && kind !== "rate_limit") return {};
    // Reset headers come with every response, one for each allowance. Only a spent one is sure to count.
    const resetsWith = (...amounts) => {
      const leftOf = (name) => headers.get(name.replace("reset", "remaining")) ?? headers.get(name.replace("reset", "status"));
      const found = [...headers].filter(([name]) => /rate-?limit.*reset/.test(name) && amounts.includes(leftOf(name)));
      return ahead(found.map(([, value]) => headerTime(value, now))).sort((a, b) => a - b);
    };
    const [spent] = resetsWith("0", "rejected");
    return { resetAt: spent ?? resetsWith(undefined)[0], resetIsGuess: !spent && kind !== "quota" };
  }

  // The provider's words without mcode's envelope, which holds a provider name that the user chose.
  function providerMessage(error) {
    const text = `${error.errorMessage ?? (error.name === "TimeoutError" ? "timed out" : error.message)}`;
    const envelope = quietly(() => JSON.parse(/^BYOK upstream error: (.*)/s.exec(text)[1]));
    return (envelope?.errorDetail ?? text.replace(/^BYOK provider .*? upstream error: /, "")).slice(0, 4096);
  }

  // The cause of a failure that waiting can mend, or nothing. `error` is a failed message or a throw.
  function passingCause(error, attempt) {
    if (error.stopReason && error.stopReason !== "error") return undefined;
    const message = providerMessage(error);
    const status = /^([45]\d\d)\b/.exec(message)?.[1] ?? (attempt.status >= 400 ? `${attempt.status}` : "");
    const text = message.replace(/"status_code": ?(\d{4})\b/, "($1)");
    const rule = config.rules.find(
      (each) =>
        (each.status === undefined || new RegExp(`^(${each.status})$`).test(status)) &&
        (!each.text || new RegExp(each.text.join("|"), "i").test(text)),
    );
    const kind = rule?.kind;
    if (!config.kinds[kind] || skipped.includes(kind)) return undefined;
    // Silence from an address that has never answered is most likely a mistyped URL.
    const known = status || reached.has(attempt.baseUrl);
    if (!known && (kind === "network" || (kind === "timeout" && !attempt.sent))) return undefined;
    const { label, reason, code } = { ...config.kinds[kind], ...rule };
    const reset = namedReset(message, headersOf(attempt), kind);
    return { kind, label, reason, code, message, ...reset, status: Number(status) || undefined };
  }

  // ---- Telling people ----

  const headless = process.argv.slice(2).includes("exec");
  function say(line) {
    // Not process.stderr: on a closed pipe that fails later, where nothing can catch it.
    if (headless) quietly(() => fs.writeSync(2, `mcode-retry: ${line}\n`));
  }
  if (budgetText && durationMs(budgetText) === undefined) say("ignoring MCODE_RETRY_BUDGET: write it as 10m or 8h.");
  if (skipNames && !skipIsValid) say(`ignoring MCODE_RETRY_SKIP: choose from ${skipChoices.join(", ")}.`);

  function lengthText(ms) {
    const seconds = Math.max(0, Math.round(ms / 1e3));
    const minutes = Math.round(seconds / 60);
    if (seconds < 120) return `${seconds}s`;
    return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h${minutes % 60 ? `${minutes % 60}m` : ""}`;
  }
  const clockText = (time) => new Date(time).toLocaleString("sv").slice(0, 16);

  function quoted(message, apiKey) {
    const inner = quietly(() => JSON.parse(message.slice(message.indexOf("{"))).error.message);
    const text = `${inner ?? message}`
      .replaceAll(apiKey?.length > 7 ? apiKey : "\0", "[hidden]")
      .replace(/\b[sa]k-[\w*-]+|Bearer \S+|[\w+/=-]{32,}/g, "[hidden]")
      .replace(/<[^<>]*>|[\s\p{C}]/gu, " ");
    return JSON.stringify(text.replace(/ +/g, " ").trim().slice(0, 240));
  }

  // No provider message goes in here, as one may quote a prompt or a key.
  function journal(record) {
    const folder = `${process.getBuiltinModule("node:os").homedir()}/.mcode-retry`;
    const file = `${folder}/journal.jsonl`;
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    const existing = fs.statSync(file, { throwIfNoEntry: false });
    if (existing && !existing.isFile()) return;
    if (existing?.size > JOURNAL_BYTES) fs.renameSync(file, `${folder}/journal.old.jsonl`);
    fs.appendFileSync(file, `${JSON.stringify({ v: 1, pid: process.pid, ...record })}\n`, { mode: 0o600 });
  }

  // ---- One call's wait ----

  const abortError = (signal) => (signal.reason instanceof Error ? signal.reason : new Error("LLM retry cancelled"));
  const sleep = (ms, signal) => timers.setTimeout(ms, undefined, { signal }).catch(() => Promise.reject(abortError(signal)));
  const backoff = (step) => Math.min(STEADY_DELAY_MS, FIRST_DELAY_MS * 2 ** step) * (0.95 + Math.random() / 10);

  let openWaits = 0;
  let lastWaitEndedAt = 0;

  class Wait {
    id = randomUUID();
    startedAt = Date.now();
    tickedAt = this.startedAt;
    asleepMs = 0;
    pauses = 0;
    misses = 0;
    missedResets = 0;
    records = 0;

    constructor(call) {
      this.call = call;
      this.heartbeat = setInterval(() => this.tick(), 5000).unref();
      openWaits += 1;
    }

    // Friday's task must not wake on Monday.
    get cutoff() {
      return this.startedAt + Math.max(UNIT_MS.d, budgetMs);
    }

    get deadline() {
      return Math.min(this.startedAt + budgetMs + this.asleepMs, this.cutoff);
    }

    // A long gap between two ticks means that the machine slept.
    tick() {
      const gap = Date.now() - this.tickedAt;
      this.tickedAt += gap;
      if (gap < ASLEEP_GAP_MS) return;
      this.asleepMs += gap;
      this.misses = 0;
      this.nextTryAt = this.tickedAt + WAKE_DELAY_MS;
    }

    nextDelay({ resetAt }) {
      if (resetAt === undefined) return backoff(this.misses++);
      const step = this.missedResets++;
      const left = resetAt - Date.now();
      if (left > POLL_MS) {
        this.missedResets = 0;
        return POLL_MS;
      }
      return Math.max(left + 20 + Math.random() * 80, step < TRUSTED_RESETS ? 0 : backoff(step - TRUSTED_RESETS));
    }

    // Sleeps until the next try. Returns why there will be none, if so.
    async pause(cause, signal) {
      this.tick();
      this.cause = cause;
      this.answeredAt = undefined;
      // A far reset that is only a guess is believed once mcode's own retries would have run out.
      const isEarly = Date.now() - this.startedAt < POLL_MS;
      if (cause.resetIsGuess && isEarly && cause.resetAt > Date.now() + POLL_MS) cause.resetAt = undefined;
      // With several keys, the reset is that of only one of them.
      if (cause.resetAt > this.deadline && !this.call.rotatedKeys) return "reset_too_late";
      if (Date.now() >= this.deadline) return "gave_up";
      this.pauses += 1;
      const delayMs = Math.ceil(Math.min(this.nextDelay(cause), this.deadline - Date.now()));
      this.nextTryAt = Date.now() + delayMs;
      this.notify("waiting", { delayMs, nextRetryAtMs: this.nextTryAt });
      // In short steps, because timers stand still while the machine sleeps.
      for (; Date.now() < this.nextTryAt && Date.now() < this.cutoff; this.tick()) {
        quietly(() => this.report());
        await sleep(Math.max(0, Math.min(2000, this.nextTryAt - Date.now())), signal).catch(() => {});
        if (signal.aborted) return "cancelled";
      }
      return Date.now() < this.cutoff ? undefined : "gave_up";
    }

    notify(status, timing) {
      const { input, callId, requests } = this.call;
      const { reason, code, label } = this.cause;
      quietly(async () =>
        input.observer({
          sessionId: input.sessionId,
          turnId: input.turnId,
          scope: input.scope,
          callId,
          status,
          retryAttempt: this.pauses,
          maxRetries: Math.max(this.pauses, Math.ceil(budgetMs / STEADY_DELAY_MS) + 6),
          requestAttempt: Math.max(1, requests + (timing ? 1 : 0)),
          ...timing,
          ...(status !== "recovered" && { error: { reason, code, message: label } }),
        }),
      );
    }

    causeText() {
      const { label, code, message } = this.cause;
      return `${label}${code ? ` (code ${code})` : ""}: ${quoted(message, this.call.options?.apiKey)}`;
    }

    report() {
      const now = Date.now();
      if (!this.saidAt || now - this.saidAt >= PROGRESS_MS) {
        const reset = this.cause.resetAt > this.nextTryAt ? `It resets at ${clockText(this.cause.resetAt)}. ` : "";
        const next = `${reset}Next try in ${lengthText(this.nextTryAt - now)}; giving up at ${clockText(this.deadline)}.`;
        if (this.saidAt) say(`still waiting after ${lengthText(now - this.startedAt)}, ${this.causeText()}. ${next}`);
        else say(`waiting, ${this.causeText()}. ${next} Ctrl+C ends the wait; MCODE_RETRY_BUDGET=10m sets its length.`);
        this.saidAt = now;
      }
      const state = `${this.cause.kind} ${this.deadline}`;
      if (state !== this.recordedState && this.records < JOURNAL_UPDATES) {
        this.recordedState = state;
        this.record(this.records++ ? "update" : "start", now);
      }
    }

    record(event, at, outcome) {
      const { id, startedAt, deadline, asleepMs } = this;
      const { kind, code, status, resetAt } = this.cause;
      const { input, requests } = this.call;
      const where = { session: input.sessionId, scope: input.scope, folder: quietly(() => process.cwd()) };
      journal({ event, id, at, startedAt, deadline, asleepMs, kind, code, status, resetAt, requests, outcome, ...where });
    }

    // The provider is answering, though an error may still follow its reasoning.
    answered() {
      if (this.answeredAt) return;
      this.answeredAt = Date.now();
      this.notify("recovered");
    }

    end(outcome) {
      if (this.ended) return;
      this.ended = true;
      clearInterval(this.heartbeat);
      openWaits -= 1;
      lastWaitEndedAt = Date.now();
      if (outcome === "resumed") this.answered();
      else this.notify(outcome === "cancelled" ? "cancelled" : "exhausted");
      const at = outcome === "resumed" ? this.answeredAt : Date.now();
      const after = `after ${lengthText(at - this.startedAt)}`;
      const lines = {
        resumed: `the provider is back; resumed ${after}.`,
        cancelled: `wait cancelled ${after}.`,
        failed: `stopped waiting ${after}: this error will not pass.`,
        gave_up: `gave up ${after}, ${this.causeText()}.`,
        reset_too_late: `not waiting, ${this.causeText()}. It resets at ${clockText(this.cause.resetAt)}, past the ${lengthText(budgetMs)} budget.`,
      };
      say(lines[outcome]);
      this.record("end", at, outcome);
    }
  }

  // ---- One call, in rounds ----

  // Goals and usage records must see one call: one admission, every attempt, and the last settlement.
  function oneAccount(input, call) {
    const held = new Map();
    let earlier = [];
    let admission;
    const renumbered = (attempts) =>
      earlier.length ? [...earlier, ...attempts].map((each, i) => ({ ...each, requestAttempt: i + 1 })) : attempts;
    const books = (real) =>
      Object.create(real, {
        admit: { value: (request) => (admission ??= real.admit(request)) },
        beforeAttempt: { value: (request) => real.beforeAttempt({ ...request, requestAttempt: call.requests + 1 }) },
        recordAttempts: { value: (record) => real.recordAttempts?.({ ...record, attempts: renumbered(record.attempts) }) },
        settle: { value: async (record) => void held.set(real, { ...record, attempts: renumbered(record.attempts) }) },
      });
    let settled;
    return {
      input: {
        requestLifecycle: input.requestLifecycle && books(input.requestLifecycle),
        usageRecorder: input.usageRecorder && books(input.usageRecorder),
        onCallSettled: (event) => {
          settled = event;
        },
      },
      nextRound() {
        for (const record of held.values()) earlier = record.attempts;
      },
      // `outcome` corrects the record of a round that was cut short.
      async close(outcome) {
        if (settled && call.wait?.pauses) settled = { ...settled, retryTriggered: true, requestAttempts: call.requests };
        if (settled && outcome) settled.final = { outcome, errorKind: outcome === "abort" ? "abort" : call.wait.cause.reason };
        if (settled) quietly(async () => input.onCallSettled?.(settled));
        for (const [real, record] of held) {
          const settling = async () => real.settle(outcome ? { ...record, outcome } : record);
          await (real === input.usageRecorder ? quietly(settling) : settling());
        }
      },
    };
  }

  // Text and tool calls can't be taken back. Reasoning can.
  const isVisible = ({ type, delta, content }) =>
    type.startsWith("toolcall") || (type.startsWith("text") && Boolean(delta || content));

  // The provider's stream function, noting in `call` how each attempt goes.
  function watched(streamFn, call) {
    return async (model, context, options) => {
      const attempt = { baseUrl: model.baseUrl };
      call.attempt = attempt;
      call.requests += 1;
      const failed = (error) => {
        attempt.error = error;
        throw error;
      };
      const stream = await currentAttempt.run(attempt, async () => streamFn(model, context, options)).catch(failed);
      const noted = (step) => {
        if (step.done) return step;
        if (step.value.type === "error") attempt.error = step.value.error;
        else if (isVisible(step.value)) call.spoke = true;
        if (call.spoke || step.value.delta) reached.add(attempt.baseUrl);
        return step;
      };
      return {
        result: () => stream.result(),
        [Symbol.asyncIterator]() {
          const events = stream[Symbol.asyncIterator]();
          return { next: () => events.next().then(noted, failed), return: events.return?.bind(events) };
        },
      };
    };
  }

  let callingStock = false;

  // Runs `stock` once and emits its events but the last, which is for the caller to judge.
  async function runRound(call, accountInput) {
    const { input, options } = call;
    const causeOf = (error) => (call.spoke ? undefined : quietly(() => passingCause(error, call.attempt)));
    // mcode's own retries give way to ours, so that there is one pace. No delay means a change of key.
    const givesWay = (delayMs) => !(delayMs === 0 && input.lifecycle) && causeOf(call.attempt.error);
    const ending = {};
    const roundInput = {
      ...input,
      ...accountInput,
      generateCallId: () => call.callId,
      observer(event) {
        const ours = ending.cut || (["waiting", "exhausted"].includes(event.status) && givesWay(event.delayMs));
        return ours ? undefined : input.observer(event);
      },
      async sleep(delayMs, signal) {
        ending.cut = Boolean(givesWay(delayMs));
        if (ending.cut) throw new Error(providerMessage(call.attempt.error));
        if (delayMs === 0 && input.lifecycle) call.rotatedKeys = true;
        return (input.sleep ?? sleep)(delayMs, signal);
      },
    };
    call.attempt = { baseUrl: call.model.baseUrl };
    try {
      callingStock = true;
      const stream = await stock(watched(call.streamFn, call), roundInput)(call.model, call.context, options);
      call.events = stream[Symbol.asyncIterator]();
      for await (const event of { [Symbol.asyncIterator]: () => call.events }) {
        if (event.type === "done" || event.type === "error") {
          ending.event = event;
          ending.message = await stream.result();
          break;
        }
        if (event.type === "start") call.start ??= event;
        else call.emit(event);
        if (event.delta && !ending.cut) call.wait?.answered();
        if (call.spoke) quietly(() => call.wait?.end("resumed"));
      }
      ending.message ??= await stream.result();
    } catch (thrown) {
      ending.thrown = thrown;
    }
    call.events = undefined;
    if (!ending.cut) return { ...ending, cause: causeOf(ending.thrown ?? ending.message) };
    const { error } = call.attempt;
    return { ...(error.stopReason ? failureEnding(error) : { thrown: error }), cause: causeOf(error), cut: true };
  }

  const failureEnding = (message) => ({ message, event: { type: "error", reason: message.stopReason, error: message } });

  // Returns the final message, or throws what `stock` would have.
  async function runCall(call) {
    const { signal } = call;
    const account = oneAccount(call.input, call);
    let ending;
    let stopped;
    for (;;) {
      ending = await runRound(call, account.input);
      if (!ending.cause || (signal.aborted && !ending.cut)) break;
      call.wait ??= new Wait(call);
      stopped = await call.wait.pause(ending.cause, signal).catch(() => "gave_up");
      if (stopped) break;
      account.nextRound();
    }
    const failed = "thrown" in ending || ["error", "aborted"].includes(ending.message?.stopReason);
    quietly(() => call.wait?.end(stopped ?? (!failed ? "resumed" : signal.aborted ? "cancelled" : "failed")));
    if (stopped === "cancelled") {
      const error = abortError(signal);
      const aborted = { ...ending.message, stopReason: "aborted", errorMessage: error.message };
      ending = call.begun && ending.message ? failureEnding(aborted) : { thrown: error };
    }
    await account.close(stopped && (stopped === "cancelled" ? "abort" : "error"));
    if ("thrown" in ending) throw ending.thrown;
    // A round that was cut short has kept its `start` to itself.
    if (ending.cut) call.start ??= { type: "start", partial: ending.message };
    if (ending.event) call.emit(ending.event);
    return ending.message;
  }

  // Like `stock`, resolves at the first output, with a stream whose `result()` needs no reader.
  function startCall(call) {
    const opened = Promise.withResolvers();
    const readerLeft = new AbortController();
    let tail = Promise.withResolvers();
    let head = tail.promise;
    const push = (event) => {
      const link = tail;
      tail = Promise.withResolvers();
      link.resolve({ event, rest: tail.promise });
    };
    const stream = {
      result: () => result,
      async *[Symbol.asyncIterator]() {
        try {
          for (let link = await head; link; link = await head) {
            head = link.rest;
            yield link.event;
          }
          await result;
        } finally {
          readerLeft.abort();
          quietly(async () => call.events?.return());
        }
      },
    };
    call.signal = call.options?.signal ? AbortSignal.any([call.options.signal, readerLeft.signal]) : readerLeft.signal;
    // Each round has a `start`; the reader gets one, and only once something follows it.
    call.emit = (event) => {
      if (!call.begun && call.start) push(call.start);
      call.begun = true;
      push(event);
      opened.resolve(stream);
    };
    const result = runCall(call).finally(() => tail.resolve());
    result.then(() => opened.resolve(stream), opened.reject);
    return opened.promise;
  }

  const turnOfSession = new Map();

  return {
    // The replacement for `stock`'s result, or nothing to let `stock` go on.
    wrap(streamFn, input) {
      const ours = callingStock;
      callingStock = false;
      if (input.scope === "agent") turnOfSession.set(input.sessionId, input.turnId);
      // /compact is a turn without an agent, and shows no countdown.
      const inTurn = `${input.turnId}`.startsWith(turnOfSession.get(input.sessionId) ?? "\0");
      const attended = input.observer && (input.scope === "agent" || (input.scope === "compaction" && inTurn));
      if (ours || !attended || input.policy?.maxRetries === 0 || budgetMs === 0) return undefined;
      return async (model, context, options) => {
        const callId = input.generateCallId ? input.generateCallId() : randomUUID();
        return startCall({ streamFn, input, model, context, options, callId, requests: 0 });
      };
    },
    // Whether a turn's lease may be renewed after it ran out, as it does while the machine sleeps.
    keepsLease: () => openWaits > 0 || Date.now() - lastWaitEndedAt < UNIT_MS.m,
  };
}
