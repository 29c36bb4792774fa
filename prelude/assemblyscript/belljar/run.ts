import { Json } from "./json";
import { writeJson } from "./json-writer";
import { beginFrame, buffer, claim, cursor, endFrame, Frame } from "./outbox";
import { writeText } from "./text-writer";

/** What `main` is given: the current event, and the way to call tools and to finish. */
@final
export class Run {
  start: bool = true;
  id: string = "";
  ok: bool = true;
  output: Json = Json.null();
  error: string = "";
  state: Json = Json.null();

  __finished: bool = false;
  /** The program's id for each call. The ABI's id is the position here, counted from 1. */
  private callIds: string[] = [];

  constructor(readonly input: Json) {}

  query(id: string, name: string, params: Json = Json.object()): void {
    this.request(Frame.Query, id, name, params);
  }

  call(id: string, name: string, input: Json = Json.object()): void {
    this.request(Frame.Call, id, name, input);
  }

  finish<T = Json>(result: T): void {
    if (this.__finished) return;
    const json = Json.from<T>(result);
    beginFrame(Frame.Finish, 0);
    writeJson(json);
    endFrame();
    this.__finished = true;
  }

  __receive(callId: u32, ok: bool, payload: Json): void {
    this.start = false;
    this.id = this.callIds[callId - 1];
    this.callIds[callId - 1] = "";
    this.ok = ok;
    this.output = ok ? payload : Json.null();
    this.error = ok ? "" : payload.get("message").str;
  }

  private request(kind: Frame, id: string, name: string, args: Json): void {
    if (this.__finished) return;
    beginFrame(kind, this.callIds.push(id));
    claim(4);
    const nameStart = cursor;
    writeText(changetype<usize>(name));
    store<u32>(buffer + nameStart - 4, cursor - nameStart);
    writeJson(args);
    endFrame();
  }
}
