// Numbers and times, for people.

const plain = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const number = plain.format;
export const short = compact.format;

/** Puts leaf9 before leaf10. */
export const naturally = new Intl.Collator('en', { numeric: true }).compare;

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  const plural = noun.endsWith('ch') ? `${noun}es` : noun.replace(/y$/, 'ie') + 's';
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

/** @param {number} share */
export const percent = (share) => `${number(100 * share)}%`;

/** @param {number} milliseconds */
export function span(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/** The time of day, with the date unless it is today. @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? '' : `${date.toLocaleDateString('en', { month: 'short', day: 'numeric' })} `;
  return day + date.toLocaleTimeString('en-GB');
}

/** @param {string} name */
export const inWords = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
