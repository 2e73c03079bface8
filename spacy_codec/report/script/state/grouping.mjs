/** Does what `Map.groupBy` does, which Node.js 20 and the browsers of older phones lack.
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf */
export function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(item);
  }
  return groups;
}
