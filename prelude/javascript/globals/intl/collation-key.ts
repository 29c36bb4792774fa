/** ICU's root order. Symbols that aren't listed go between the two, and other letters after both. */
const SYMBOLS = "\t\n\v\f\r _-‐‒–—―,;:!¡?¿.·'\"«»()[]{}§¶@*/\\&#%†‡•`´^¯¨¸°©®←→↑↓+±÷×<=>¬|¦~";
const CURRENCY_AND_LATIN = "¤¢$£¥€0123456789abcdefghiıjklmnŋopqĸrstŧuvwxyzþ";
const ACCENTS =
  "\u0313\u0314\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335\u0309\u031b\u0323";
/** Characters that sort as accented forms of others, although Unicode doesn't decompose them. */
const VARIANTS: Record<string, string> = {
  ø: "o\u0338",
  đ: "d\u0335",
  ħ: "h\u0335",
  ł: "l\u0335",
  ð: "d\u0360",
  æ: "a\u0360e",
  œ: "o\u0360e",
  ß: "s\u0360s",
  "‘": "'\u0360",
  "’": "'\u0361",
  "“": '"\u0360',
  "”": '"\u0361',
  ς: "σ",
};
const CODE_POINTS = 0x110000;
const OTHER_SYMBOLS = 0x100;
const LATIN = OTHER_SYMBOLS + CODE_POINTS;
const OTHER_LETTERS = LATIN + 0x100;

function letterWeight(lowerCase: string): number {
  const latin = CURRENCY_AND_LATIN.indexOf(lowerCase);
  if (latin >= 0) return LATIN + latin;
  const symbol = SYMBOLS.indexOf(lowerCase);
  if (symbol >= 0) return 1 + symbol;
  if (/[\p{Cc}\p{Cf}\p{Variation_Selector}]/u.test(lowerCase)) return 0;
  return (/[\p{L}\p{N}\p{M}]/u.test(lowerCase) ? OTHER_LETTERS : OTHER_SYMBOLS) + (lowerCase.codePointAt(0) ?? 0);
}

/** Zero for a character that is ignored. */
export const ASCII_WEIGHTS = Array.from({ length: 128 }, (_, code) =>
  letterWeight(String.fromCharCode(code).toLowerCase()),
);

/** Weights packed into strings, which the engine compares natively. Each is compared only if the earlier ones are equal. */
export interface CollationKey {
  letters: string;
  accents: string;
  cases: string;
  /** Case, and forms such as ligatures and superscripts. */
  forms: string;
}

const pack = (weight: number): string => String.fromCharCode(weight >> 16, weight);

function addCharacter(key: CollationKey, character: string, isUpper: boolean, isVariant: boolean): void {
  const code = character.charCodeAt(0);
  if (code >= 0x300 && code < 0x370) {
    key.accents += String.fromCharCode(ACCENTS.indexOf(character) + 1 || code);
  } else {
    const weight = code < 128 ? ASCII_WEIGHTS[code] : letterWeight(character);
    if (!weight) return;
    key.letters += pack(weight);
    key.accents += "\0";
    key.cases += Number(isUpper);
  }
  key.forms += 2 * Number(isUpper) + Number(isVariant);
}

function buildKey(text: string, numeric: boolean): CollationKey {
  const key: CollationKey = { letters: "", accents: "", cases: "", forms: "" };
  for (const unit of text.normalize("NFD").match(numeric ? /\d+|./gsu : /./gsu) ?? []) {
    if (numeric && unit[0] >= "0" && unit[0] <= "9") {
      // The length goes first, so that a longer number is a larger one.
      const digits = unit.replace(/^0+/, "");
      addCharacter(key, "0", false, false);
      key.letters += pack(digits.length) + digits;
      continue;
    }
    const plain = unit < "\u0080" || SYMBOLS.includes(unit) ? unit : unit.normalize("NFKD");
    for (const character of plain) {
      const lowerCase = character.toLowerCase();
      for (const part of VARIANTS[lowerCase] ?? lowerCase)
        addCharacter(key, part, lowerCase !== character, plain !== unit);
    }
  }
  return key;
}

/** A sort asks for each key many times. */
const plainKeys = new Map<string, CollationKey>();
const numericKeys = new Map<string, CollationKey>();
const MAX_CACHED_CHARACTERS = 500_000;
/** What an entry costs besides its text, in characters. */
const ENTRY_COST = 16;
let cachedCharacters = 0;

export function collationKey(text: string, numeric: boolean): CollationKey {
  const cache = numeric ? numericKeys : plainKeys;
  const known = cache.get(text);
  if (known) return known;
  if (cachedCharacters > MAX_CACHED_CHARACTERS) {
    plainKeys.clear();
    numericKeys.clear();
    cachedCharacters = 0;
  }
  const key = buildKey(text, numeric);
  cache.set(text, key);
  cachedCharacters += text.length + ENTRY_COST;
  return key;
}
