// What a top-level library file exports, every program sees without an import.
export { __thrownMessage } from "./belljar/fail";
export { Json } from "./belljar/json";
export { print } from "./belljar/print";
export { Run } from "./belljar/run";
