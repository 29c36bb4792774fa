import { unsupported } from "./options";

/** Code, symbol and narrow symbol. A missing symbol is the code; a missing narrow one is the symbol. */
const TABLE =
  "USD,$ EUR,€ GBP,£ JPY,¥ CNY,CN¥,¥ INR,₹ KRW,₩ CAD,CA$,$ AUD,A$,$ NZD,NZ$,$ HKD,HK$,$ MXN,MX$,$ BRL,R$ ILS,₪ " +
  "TWD,NT$,$ VND,₫ PHP,₱ CHF SEK,,kr NOK,,kr DKK,,kr PLN,,zł CZK,,Kč SGD,,$ ZAR,,R TRY,,₺ THB,,฿ AED SAR";
const CURRENCIES = TABLE.split(" ").map((row) => row.split(","));
const WITHOUT_CENTS = ["JPY", "KRW", "VND"];

export function findCurrency(name: string, display = "symbol"): { symbol: string; fractionDigits: number } {
  const wanted = name.toUpperCase();
  const [code, symbol, narrow] =
    CURRENCIES.find((row) => row[0] === wanted) ??
    unsupported(`Currency '${name}'`, CURRENCIES.map((row) => row[0]).join(", "));
  return {
    symbol: display === "code" ? code : (display === "narrowSymbol" && narrow) || symbol || code,
    fractionDigits: WITHOUT_CENTS.includes(code) ? 0 : 2,
  };
}
