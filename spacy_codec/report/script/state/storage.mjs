// JSON values under one prefix of the browser's storage, which may be full or turned off.

export class Store {
  #storage;
  #prefix;
  isWorking = true;

  /** @param {() => Storage} storage A function, because even asking for the storage can throw.
   * @param {string} prefix */
  constructor(storage, prefix) {
    this.#storage = storage;
    this.#prefix = prefix;
  }

  names() {
    const keys = this.#attempt((storage) => Object.keys(storage)) ?? [];
    return keys.flatMap((key) => this.nameOf(key) ?? []);
  }

  /** Returns a storage key without this store's prefix, or null if it belongs to another store.
   * @param {string} key */
  nameOf(key) {
    return key.startsWith(this.#prefix) ? key.slice(this.#prefix.length) : null;
  }

  /** @param {string} name
   * @returns {any} */
  get(name) {
    const text = this.#attempt((storage) => storage.getItem(this.#prefix + name));
    try {
      return text ? JSON.parse(text) : undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {string} name
   * @param {unknown} value */
  set(name, value) {
    this.#attempt((storage) => storage.setItem(this.#prefix + name, JSON.stringify(value)));
  }

  /** @param {string} name */
  remove(name) {
    this.#attempt((storage) => storage.removeItem(this.#prefix + name));
  }

  /** @template T
   * @param {(storage: Storage) => T} use */
  #attempt(use) {
    try {
      return use(this.#storage());
    } catch {
      this.isWorking = false;
    }
  }
}
