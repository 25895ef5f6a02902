// What the host page asks of the element: method calls, which wait until the chat has loaded, and the page's context.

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
 * @returns {object | null}
 */
export function snapshotOf(context) {
  try {
    const value = typeof context === "function" ? context() : context;
    if (value instanceof Promise) throw new TypeError("The chat's context must be an object, not a promise.");
    return JSON.parse(JSON.stringify(value ?? null));
  } catch (error) {
    reportError(error);
    return null;
  }
}
