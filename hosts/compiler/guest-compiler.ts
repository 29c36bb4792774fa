import {
  Compiler,
  type Expression,
  type Module,
  Node,
  NodeKind,
  type ThrowStatement,
  Type,
  TypeRef,
} from "assemblyscript";
import { inlineFieldAccess } from "./field-access.js";
import { inlineItemAccess } from "./item-access.js";
import { ENTRY_PATH, PROGRAM_FILE } from "./library.js";
import { inlineStackFrames } from "./stack-frames.js";

/** The compiler exports the top-level code under this name, and so sets no start function. */
export const TOP_LEVEL_EXPORT = "belljar_top_level";
const TOP_LEVEL_FUNCTION = "~start";
const TOP_LEVEL_IMPORT = `${ENTRY_PATH}/runTopLevel`;

/** The AssemblyScript compiler, with the changes that a guest needs. */
export class GuestCompiler extends Compiler {
  /** Hands the top-level code to the prelude, which runs it once the host can read what it prints. */
  override compile(): Module {
    inlineStackFrames(this);
    const module = super.compile();
    module.removeExport(TOP_LEVEL_EXPORT);
    module.removeFunction(TOP_LEVEL_IMPORT);
    const body = module.call(TOP_LEVEL_FUNCTION, null, TypeRef.None);
    module.addFunction(TOP_LEVEL_IMPORT, TypeRef.None, TypeRef.None, null, body);
    return module;
  }

  override makeCallDirect(...args: Parameters<Compiler["makeCallDirect"]>): number {
    const [callee, operands, , isDropped] = args;
    const makeCall = () => super.makeCallDirect(...args);
    if (!operands) return makeCall();
    const isUnusedRead = isDropped && callee.signature.returnType !== Type.void;
    return (
      inlineFieldAccess(this, callee, operands) ??
      (isUnusedRead ? makeCall() : inlineItemAccess(this, callee, operands, makeCall))
    );
  }

  /** An error inside a library generic would otherwise name no line of the program. */
  override compileCallDirect(...args: Parameters<Compiler["compileCallDirect"]>): number {
    const firstNew = this.diagnostics.length;
    const call = super.compileCallDirect(...args);
    const { range } = args[2];
    if (range.source.normalizedPath !== PROGRAM_FILE) return call;
    for (const message of this.diagnostics.slice(firstNew)) {
      if (message.range?.source.isLibrary) message.relatedRange ??= range;
    }
    return call;
  }

  /** The stock compiler keeps the message of `throw new Error(m)`, but drops `throw "m"` and `throw error`. */
  override makeAbort(message: Expression | null, location: Node): number {
    if (message || location.kind !== NodeKind.Throw) return super.makeAbort(message, location);
    const { value, range } = location as ThrowStatement;
    const callee = Node.createIdentifierExpression("__thrownMessage", range);
    return super.makeAbort(Node.createCallExpression(callee, null, [value], range), location);
  }
}
