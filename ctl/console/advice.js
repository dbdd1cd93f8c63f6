/* trawld words its advice for the command line. This words it for the console. */

/** @type {[RegExp, string][]} */
const REWORDINGS = [
  [/`trawlctl subscription list` shows them/, 'they are under Subscriptions'],
  [/`trawlctl table clear`/, '“Remove all rows” on the table’s page'],
  [/replace it with --replace/, 'edit that rule'],
  [/--to-ca, --to-cert and --to-key/, 'the fields under “More”'],
  [/unexpected character '\?' \(U\+003F\).*/, 'something is missing where the ? is'],
  [/; name the agent with --owner/, ''],
  [/(?:;|, or) [^;`]*`trawlctl [^`]*`[^;]*/g, ''],
];

/** @param {string} message */
export const reworded = message => REWORDINGS.reduce((text, [advice, own]) => text.replace(advice, own), message);
