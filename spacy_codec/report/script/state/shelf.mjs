// A part of the browser's storage, which may be full or turned off.

export class Shelf {
  #storage;
  #prefix;
  isWorking = true;

  /** @param {() => Storage} storage Even asking for it can fail.
   * @param {string} prefix */
  constructor(storage, prefix) {
    this.#storage = storage;
    this.#prefix = prefix;
  }

  names() {
    const keys = this.#using((storage) => Object.keys(storage)) ?? [];
    return keys.flatMap((key) => this.nameOf(key) ?? []);
  }

  /** @param {string} key The storage's own. */
  nameOf(key) {
    return key.startsWith(this.#prefix) ? key.slice(this.#prefix.length) : null;
  }

  /** @param {string} name
   * @returns {any} */
  get(name) {
    const text = this.#using((storage) => storage.getItem(this.#prefix + name));
    try {
      return text ? JSON.parse(text) : undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {string} name
   * @param {unknown} value */
  set(name, value) {
    this.#using((storage) => storage.setItem(this.#prefix + name, JSON.stringify(value)));
  }

  /** @param {string} name */
  remove(name) {
    this.#using((storage) => storage.removeItem(this.#prefix + name));
  }

  /** @template T
   * @param {(storage: Storage) => T} use */
  #using(use) {
    try {
      return use(this.#storage());
    } catch {
      this.isWorking = false;
    }
  }
}
