// The Worker that the Worker Loader makes around one admitted module. It has no bindings and no network.
import { WorkerEntrypoint } from "cloudflare:workers";
import { createBindings } from "#loaded";
import guest from "./guest.wasm";
import loaded from "./loaded.wasm";

export default class extends WorkerEntrypoint {
  /** The caller gets a stub of this function, and the instance lives for as long as that does. */
  instantiate(initial: number, maximum: number): (event: Uint8Array, fuel: number) => unknown {
    const bindings = createBindings();
    bindings.initSync({ module: loaded });
    const stepper = new bindings.Stepper(guest, initial, maximum);
    return (event, fuel) => stepper.step(event, fuel);
  }
}
