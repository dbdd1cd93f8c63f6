/* trawld words its advice for the command line. This words it for the console. */

/** @type {[RegExp, string][]} */
const REWORDINGS = [
  [/`trawlctl subscription list` shows them/, 'they are under Subscriptions'],
  [/`trawlctl table clear`/, '“Remove all rows” on the table’s page'],
  [/name the file's character set with --charset.*/, 'save the file as UTF-8'],
  [/give --decimal-comma or --decimal-point/, 'write numbers as in 1234.5'],
  [/give --decimal-comma if the point separates thousands/, 'remove the point if it separates thousands'],
  [/, or give the request type=NAME/, ''],
  [/--to-ca, --to-cert and --to-key/, 'the fields under “More”'],
  [/unexpected character '\?' \(U\+003F\).*/, 'something is missing where the ? is'],
  [/; name the agent with --owner/, ''],
  [/(?:;|, or) [^;`]*`trawlctl [^`]*`[^;]*/g, ''],
];

/** @param {string} message */
export const reworded = message => REWORDINGS.reduce((text, [advice, own]) => text.replace(advice, own), message);
