const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

const escaped = (character: string) =>
  character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Programs and tools choose this text, and must not get to steer a terminal or hide anything. JSON stays JSON. */
export const visible = (text: string): string => text.replace(UNSEEN, escaped);
