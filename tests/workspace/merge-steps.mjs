// Tells from the keys that a transaction stores which step of a merge it is.
export function stepOf(valueLists) {
  if (valueLists.some(([, key]) => key === "head")) return { step: "landing" };
  if (valueLists.some(([, key]) => String(key).startsWith("blob/"))) return { step: "contents" };
  const counter = valueLists.find(([, key]) => key === "jobs");
  return counter && { step: "job", id: Number(counter[2]) };
}
