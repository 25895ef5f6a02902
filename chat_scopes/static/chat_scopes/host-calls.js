// What the host page asks of the element: method calls, which wait until the chat has loaded, and the page's context.

const DOUBLE_CLICK_MS = 1000;

/** The page's last click, with the calls that were made since. If it repeats a click, also the calls of that one. */
let click = { target: {}, time: 0, calls: new Set(), repeated: new Set() };

addEventListener(
  "click",
  (event) => {
    const [target] = event.composedPath();
    const isRepeat = target === click.target && event.timeStamp - click.time < DOUBLE_CLICK_MS;
    click = { target, time: event.timeStamp, calls: new Set(), repeated: isRepeat ? click.calls : new Set() };
  },
  { capture: true },
);

/**
 * Whether the second half of a double click on one of the page's buttons is making the call that the first half made.
 * @param {Element} element
 * @param {unknown[]} call The method's name and its arguments.
 */
export function isRepeatedCall(element, ...call) {
  const key = JSON.stringify([element.localName, call]);
  click.calls.add(key);
  return click.repeated.has(key) && performance.now() - click.time < DOUBLE_CLICK_MS;
}

export function createCallQueue() {
  /** @type {{name: keyof Controls, args: unknown[], resolve: (wasDone: boolean) => void}[]} */
  const waiting = [];
  /**
   * Null while a view is loading.
   * @type {Controls | null}
   */
  let controls = null;

  /**
   * @param {keyof Controls} name
   * @param {unknown[]} args
   * @returns {Promise<boolean>} Whether it was carried out.
   */
  function add(name, ...args) {
    return new Promise((resolve) => {
      waiting.push({ name, args, resolve });
      run();
    });
  }

  /** @param {Controls | null} next */
  function setControls(next) {
    controls = next;
    run();
  }

  function run() {
    // A call of `newChat` takes the controls away, so that the calls after it wait for the new chat.
    while (controls && waiting.length > 0) {
      const [{ name, args, resolve }] = waiting.splice(0, 1);
      const control = /** @type {Function | undefined} */ (controls[name]);
      resolve(control !== undefined && control(...args) !== false);
    }
  }

  function cancelAll() {
    for (const { resolve } of waiting.splice(0)) resolve(false);
  }

  return { add, setControls, cancelAll };
}

/**
 * A copy of the page's context as it is now. A fault in it is reported in the console, and does not hold up the prompt.
 * @param {import("./scoped-chat.js").PageContext} context
 * @param {(error: unknown) => void} [report]
 * @returns {object | null}
 */
export function snapshotOf(context, report = reportError) {
  try {
    const value = typeof context === "function" ? context() : context;
    if (value instanceof Promise) throw new TypeError("The chat's context must be an object, not a promise.");
    return JSON.parse(JSON.stringify(value ?? null));
  } catch (error) {
    report(error);
    return null;
  }
}

/**
 * A page may set `context` before the element's class is defined. That value would hide the class's own accessors.
 * @param {{context?: unknown}} element
 */
export function adoptContext(element) {
  const { context } = element;
  delete element.context;
  element.context = context;
}
